/* The C interface of Tilery's runtime. No function aborts or prints. */
#ifndef TILERY_RUNTIME_H
#define TILERY_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef int32_t tilery_status;
enum {
  TILERY_OK = 0,
  TILERY_INVALID_MODEL = 1, /* a damaged artifact, or not an artifact */
  TILERY_INVALID_INPUT = 2, /* bad tensors, options or paths */
  TILERY_UNSUPPORTED = 3,   /* valid, but not for this machine or this version */
  TILERY_INTERNAL_ERROR = 4 /* a bug in Tilery */
};

/* The message of this thread's latest failure, valid until its next one. */
const char* tilery_last_error(void);

const char* tilery_version(void);

/* The size of the pool that models share by default. It may be set while they run; 0 is one for each core. */
int32_t tilery_num_threads(void);
tilery_status tilery_set_num_threads(int32_t threads);

/* The number of devices of a kind: "cpu", "cuda", "rocm", "opencl", "vulkan", "sycl" or "vta". Their names
 * are such as "cuda:0". It opens that kind's driver; if that fails, the count is 0 and the error says how to
 * get it. */
tilery_status tilery_device_count(const char* kind, size_t* count);

typedef int32_t tilery_dtype;
enum {
  TILERY_BOOL = 0,
  TILERY_INT8 = 1,
  TILERY_INT16 = 2,
  TILERY_INT32 = 3,
  TILERY_INT64 = 4,
  TILERY_UINT8 = 5,
  TILERY_UINT16 = 6,
  TILERY_UINT32 = 7,
  TILERY_UINT64 = 8,
  TILERY_FLOAT16 = 9,
  TILERY_BFLOAT16 = 10,
  TILERY_FLOAT32 = 11,
  TILERY_FLOAT64 = 12,
  /* An element of these is the low bits of one byte. */
  TILERY_FLOAT8_E4M3FN = 13,
  TILERY_FLOAT8_E4M3FNUZ = 14,
  TILERY_FLOAT8_E5M2 = 15,
  TILERY_FLOAT8_E5M2FNUZ = 16,
  TILERY_FLOAT8_E8M0 = 17,
  TILERY_FLOAT4_E2M1 = 18,
  TILERY_INT4 = 19,
  TILERY_UINT4 = 20,
  TILERY_INT2 = 21,
  TILERY_UINT2 = 22
};

/* A NUL follows the text, but the model's own text may also hold NULs. */
typedef struct tilery_string {
  const char* data;
  size_t size;
} tilery_string;

/* Describes memory and owns none. It is the host's memory, unless `data` is that of a tilery_tensor. */
typedef struct tilery_tensor_ref {
  tilery_dtype dtype;
  size_t rank;
  const int64_t* shape;
  void* data;
  const int64_t* strides; /* in bytes; NULL for dense and row-major */
} tilery_tensor_ref;

/* ---- Loading ---- */

/* Immutable: any number of threads may use one at once. */
typedef struct tilery_model tilery_model;

/* Zero is the default of every field but the first. */
typedef struct tilery_load_options {
  size_t struct_size;     /* sizeof(tilery_load_options) */
  int32_t threads;        /* 0 shares one pool with other models; 1 runs on the caller alone */
  int32_t no_spin;        /* idle threads sleep at once */
  int32_t verify_weights; /* check the weights' checksums too */
  int32_t reserved;
  const char* weights_path; /* the file written by `tilery compile --weights`, or NULL */
  const char* device;       /* such as "cuda:1"; NULL for the artifact's own */
  const char* variant;      /* a name or a number; NULL for the best that this CPU can run */
} tilery_load_options;

/* An artifact holds native code: load only those you would trust as a library. `options` may be NULL. */
tilery_status tilery_model_load(const char* path, const tilery_load_options* options, tilery_model** model);
/* Takes a copy of the bytes. */
tilery_status tilery_model_load_memory(const void* data, size_t size, const tilery_load_options* options,
                                       tilery_model** model);
void tilery_model_free(tilery_model* model);

/* ---- Describing. Results live as long as the model; an index out of range gives NULL. ---- */

typedef struct tilery_tensor_info {
  tilery_string name;
  tilery_dtype dtype;
  size_t rank;
  const int64_t* shape;            /* -1 where the size is not fixed */
  const tilery_string* axis_names; /* there, the dimension's name or a formula; elsewhere empty */
} tilery_tensor_info;

typedef struct tilery_property {
  tilery_string key;
  tilery_string value;
} tilery_property;

size_t tilery_model_input_count(const tilery_model* model);
const tilery_tensor_info* tilery_model_input(const tilery_model* model, size_t index);
size_t tilery_model_output_count(const tilery_model* model);
const tilery_tensor_info* tilery_model_output(const tilery_model* model, size_t index);
size_t tilery_model_metadata_count(const tilery_model* model);
const tilery_property* tilery_model_metadata(const tilery_model* model, size_t index);
/* The name of the variant that was loaded. */
const char* tilery_model_variant(const tilery_model* model);
/* Such as "cuda0": where an executor keeps its inputs and outputs. */
const char* tilery_model_device(const tilery_model* model);

/* ---- Running. Inputs and outputs are in the model's order. Inputs are only read. ---- */

/* The results of one run, in the host's memory. They may outlive the model. */
typedef struct tilery_outputs tilery_outputs;

tilery_status tilery_model_run(const tilery_model* model, const tilery_tensor_ref* inputs, size_t input_count,
                               tilery_outputs** outputs);
const tilery_tensor_ref* tilery_outputs_get(const tilery_outputs* outputs, size_t index);
void tilery_outputs_free(tilery_outputs* outputs);

/* Writes into the caller's memory, and so allocates nothing once warm. Each output must have the exact type
 * and shape, be dense and aligned for its type, and overlap no input or other output. */
tilery_status tilery_model_run_into(const tilery_model* model, const tilery_tensor_ref* inputs,
                                    size_t input_count, const tilery_tensor_ref* outputs,
                                    size_t output_count);

/* ---- Tensors: dense, and on a device. Their memory lasts until nothing holds it. ---- */

typedef struct tilery_tensor tilery_tensor;

/* Uninitialised. A NULL `device` is "cpu", and a NULL `mem_scope` is "global". */
tilery_status tilery_tensor_empty(tilery_dtype dtype, size_t rank, const int64_t* shape, const char* device,
                                  const char* mem_scope, tilery_tensor** tensor);
/* Uses the caller's memory, which must be dense and aligned for its type. Unless it is NULL, `release` is
 * called with `context` when nothing holds the memory, which after a failure is at once. */
tilery_status tilery_tensor_wrap(const tilery_tensor_ref* memory, void (*release)(void* context),
                                 void* context, tilery_tensor** tensor);
/* Some of the same bytes, with another type or shape. */
tilery_status tilery_tensor_view(const tilery_tensor* tensor, tilery_dtype dtype, size_t rank,
                                 const int64_t* shape, size_t byte_offset, tilery_tensor** view);
/* The two have one type and shape, and may be on any devices. */
tilery_status tilery_tensor_copy(const tilery_tensor* to, const tilery_tensor* from);
/* These live as long as the handle. The reference's `data` is an address on the device, through which the
 * host cannot read unless that is the CPU. */
const tilery_tensor_ref* tilery_tensor_ref_of(const tilery_tensor* tensor);
const char* tilery_tensor_device(const tilery_tensor* tensor);
void tilery_tensor_free(tilery_tensor* tensor);

/* DLPack 1, on the CPU, CUDA and ROCm. Importing takes `managed` over, even if it fails, and waits for the
 * device's default stream. Whoever takes an export calls its deleter. */
struct DLManagedTensorVersioned;
tilery_status tilery_tensor_from_dlpack(struct DLManagedTensorVersioned* managed, tilery_tensor** tensor);
tilery_status tilery_tensor_to_dlpack(const tilery_tensor* tensor, struct DLManagedTensorVersioned** managed);

/* ---- Executors: one thread's inputs and outputs, kept from run to run. ---- */

/* It may outlive the model's handle. */
typedef struct tilery_executor tilery_executor;

tilery_status tilery_executor_create(const tilery_model* model, tilery_executor** executor);
void tilery_executor_free(tilery_executor* executor);

tilery_status tilery_executor_input_index(const tilery_executor* executor, const char* name, size_t* index);
tilery_status tilery_executor_output_index(const tilery_executor* executor, const char* name, size_t* index);

/* Copies from the host's memory in any layout, or from a tensor. */
tilery_status tilery_executor_set_input(tilery_executor* executor, size_t index,
                                        const tilery_tensor_ref* source);
/* Every later run reads or writes the tensor's memory in place, so it must be on the model's device. A NULL
 * output is the executor's own again. */
tilery_status tilery_executor_set_input_zero_copy(tilery_executor* executor, size_t index,
                                                  const tilery_tensor* tensor);
tilery_status tilery_executor_set_output_zero_copy(tilery_executor* executor, size_t index,
                                                   const tilery_tensor* tensor);

tilery_status tilery_executor_run(tilery_executor* executor);

/* A new handle, without a copy. The executor reuses an output's memory only once the handle has been freed.
 */
tilery_status tilery_executor_get_input(const tilery_executor* executor, size_t index,
                                        tilery_tensor** tensor);
tilery_status tilery_executor_get_output(const tilery_executor* executor, size_t index,
                                         tilery_tensor** tensor);

/* ---- Timing ---- */

/* Zero is the default of every field but the first. */
typedef struct tilery_benchmark_options {
  size_t struct_size;          /* sizeof(tilery_benchmark_options) */
  int64_t number;              /* runs in a repeat; 5 by default */
  int64_t repeat;              /* 5 by default */
  double min_repeat_ms;        /* `number` grows until a repeat takes this long */
  double cooldown_interval_ms; /* a pause between repeats */
  int64_t repeats_to_cooldown; /* repeats between pauses; 1 by default */
  size_t cache_flush_bytes;    /* other memory for each thread to read, untimed, before every run */
  int64_t end_to_end;          /* time the copies of inputs and outputs too */
} tilery_benchmark_options;

/* Seconds for one run. */
typedef struct tilery_timings {
  const double* results; /* one for each repeat */
  size_t repeat;
  int64_t number;
  double mean, median, min, max, std, p99;
} tilery_timings;

/* Times runs on the inputs that have been set, after one that is not timed. `options` may be NULL. The result
 * is valid until the executor's next benchmark. */
tilery_status tilery_executor_benchmark(tilery_executor* executor, const tilery_benchmark_options* options,
                                        const tilery_timings** timings);

/* ---- The system library: functions that are linked into the program, for where dlopen is banned. ---- */

/* The convention of every module's functions. Zero is success. */
typedef int32_t (*tilery_function)(void* const* buffers, const int64_t* dims, const void* threads);

/* A library that was exported as a system library calls this when the program starts. It keeps `name`. */
void tilery_register_function(const char* name, tilery_function function);
tilery_status tilery_system_function(const char* name, tilery_function* function);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif

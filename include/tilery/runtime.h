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

/* Describes memory and owns none. */
typedef struct tilery_tensor {
  tilery_dtype dtype;
  size_t rank;
  const int64_t* shape;
  void* data;
  const int64_t* strides; /* in bytes; NULL for dense and row-major */
} tilery_tensor;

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

/* ---- Running. Inputs and outputs are in the model's order. Inputs are only read. ---- */

/* The results of one run. They may outlive the model. */
typedef struct tilery_outputs tilery_outputs;

tilery_status tilery_model_run(const tilery_model* model, const tilery_tensor* inputs, size_t input_count,
                               tilery_outputs** outputs);
const tilery_tensor* tilery_outputs_get(const tilery_outputs* outputs, size_t index);
void tilery_outputs_free(tilery_outputs* outputs);

/* Writes into the caller's memory, and so allocates nothing once warm. Each output must have the exact type
 * and shape, be dense and aligned for its type, and overlap no input or other output. */
tilery_status tilery_model_run_into(const tilery_model* model, const tilery_tensor* inputs,
                                    size_t input_count, const tilery_tensor* outputs, size_t output_count);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif

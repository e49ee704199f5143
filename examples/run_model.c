/* Runs an artifact that takes one float32 input of fixed shape, on ones, and prints its first result. */
#include <stdio.h>
#include <stdlib.h>
#include <tilery/runtime.h>

static int fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  return 1;
}

int main(int argc, char** argv) {
  tilery_model* model;
  tilery_outputs* outputs;
  if (argc != 2) return fail("usage: run_model ARTIFACT");
  if (tilery_model_load(argv[1], NULL, &model) != TILERY_OK) return fail(tilery_last_error());
  const tilery_tensor_info* info = tilery_model_input(model, 0);
  size_t count = 1;
  for (size_t axis = 0; info && axis < info->rank; ++axis) count *= (size_t)info->shape[axis];
  float* ones = info ? calloc(count, sizeof(float)) : NULL;
  if (!ones) return fail("the model must take one input of fixed shape");
  for (size_t i = 0; i < count; ++i) ones[i] = 1;

  const tilery_tensor_ref input = {TILERY_FLOAT32, info->rank, info->shape, ones, NULL};
  if (tilery_model_run(model, &input, 1, &outputs) != TILERY_OK) return fail(tilery_last_error());
  const float* result = tilery_outputs_get(outputs, 0)->data;
  printf("%s[0] = %g\n", tilery_model_output(model, 0)->name.data, result[0]);
  tilery_outputs_free(outputs);
  tilery_model_free(model);
  free(ones);
}

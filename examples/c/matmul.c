// Multiplies on a GPU through a kernel's library, and checks the result.
//
//   tilework-compile kernels/matmul.mlir -Dout_dtype=f32 --emit=shared
//       -Dscheduler='split = stream_k' -o libmatmul.so
//   nvcc examples/c/matmul.c -I. -L. -lmatmul -o matmul
//   LD_LIBRARY_PATH=. ./matmul

#include "matmul.h"

#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMaxRows = 700, kColumns = 520, kDepth = 1000 };

static void checkCuda(cudaError_t error) {
  if (error != cudaSuccess) {
    fprintf(stderr, "%s\n", cudaGetErrorString(error));
    exit(EXIT_FAILURE);
  }
}

static void check(int status) {
  if (status != 0) {
    fprintf(stderr, "%s\n", matmul_error());
    exit(EXIT_FAILURE);
  }
}

static void *allocate(size_t bytes) {
  void *data = NULL;
  checkCuda(cudaMalloc(&data, bytes));
  return data;
}

// Draws small integers, whose sums are exact. Returns them in bf16 on the GPU.
static void *draw(float *values, size_t count) {
  uint16_t *halves = malloc(count * sizeof(*halves));
  for (size_t i = 0; i < count; ++i) {
    uint32_t bits = 0;
    values[i] = (float)(rand() % 9 - 4);
    memcpy(&bits, &values[i], sizeof(bits));
    halves[i] = bits >> 16;
  }
  void *data = allocate(count * sizeof(*halves));
  checkCuda(
      cudaMemcpy(data, halves, count * sizeof(*halves), cudaMemcpyDefault));
  free(halves);
  return data;
}

static float a[kMaxRows][kDepth], b[kColumns][kDepth], c[kMaxRows][kColumns];

static int countErrors(int rows) {
  int errors = 0;
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < kColumns; ++j) {
      double sum = 0;
      for (int k = 0; k < kDepth; ++k)
        sum += a[i][k] * b[j][k];
      errors += c[i][j] != sum;
    }
  return errors;
}

int main(void) {
  matmul_kernel *kernel = NULL;
  check(matmul_create(/*device=*/0, &kernel));
  matmul_arguments arguments = {
      .A = {draw(*a, kMaxRows * kDepth), {kMaxRows, kDepth}, {kDepth, 1}},
      .B = {draw(*b, kColumns * kDepth), {kColumns, kDepth}, {kDepth, 1}},
      .C = {allocate(sizeof(c)), {kMaxRows, kColumns}, {kColumns, 1}}};

  // One workspace, zeroed once, serves all three problems.
  const int rows[] = {1, kMaxRows, 333};
  size_t bytes = 0;
  for (int i = 0; i < 3; ++i) {
    size_t needed = 0;
    arguments.A.sizes[0] = arguments.C.sizes[0] = rows[i];
    check(matmul_workspace_size(kernel, &arguments, &needed));
    bytes = needed > bytes ? needed : bytes;
  }
  void *workspace = allocate(bytes);
  checkCuda(cudaMemset(workspace, 0, bytes));

  int errors = 0;
  for (int i = 0; i < 3; ++i) {
    arguments.A.sizes[0] = arguments.C.sizes[0] = rows[i];
    checkCuda(cudaMemset(arguments.C.data, 0xFF, sizeof(c)));
    check(matmul_launch(kernel, &arguments, workspace, bytes, /*stream=*/NULL));
    checkCuda(cudaMemcpy(c, arguments.C.data, sizeof(c), cudaMemcpyDefault));
    errors += countErrors(rows[i]);
  }
  printf("%d wrong elements\n", errors);
  matmul_destroy(kernel);
  return errors != 0;
}

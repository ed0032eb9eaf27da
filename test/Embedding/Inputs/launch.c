// Calls a matmul's library with addresses that only a mock driver can take.

#include "matmul.h"

#include <stdio.h>

// NOLINTBEGIN: this replaces the C library's own function.
void *__libc_malloc(size_t bytes);
static volatile int allocations = 0;
void *malloc(size_t bytes) {
  ++allocations;
  return __libc_malloc(bytes);
}
// NOLINTEND

static void report(int status) {
  if (status != 0)
    printf("%d: %s\n", status, matmul_error());
}

static matmul_arguments describe(int64_t m, int64_t k) {
  matmul_arguments arguments = {.partitions = 2,
                                .A = {(void *)0x1000, {m, k}, {k, 1}},
                                .B = {(void *)0x2000, {m, k}, {k, 1}},
                                .C = {(void *)0x3000, {m, m}, {m, 1}}};
  return arguments;
}

int main(void) {
  void *workspace = (void *)0x10000, *stream = (void *)0x5;
  matmul_kernel *kernel = NULL;
  report(matmul_create_with_abi("0:0", 0, &kernel));
  report(matmul_create(1, &kernel));
  report(matmul_create(0, &kernel));

  int before = allocations;
  matmul_arguments small = describe(128, 256), changed = small;
  size_t bytes = 0;
  report(matmul_workspace_size(kernel, &small, &bytes));
  printf("workspace %zu\n", bytes);
  report(matmul_launch(kernel, &small, workspace, bytes, stream));
  changed.max_ctas = 3;
  changed.disable_pdl = 1;
  report(matmul_launch(kernel, &changed, workspace, bytes, stream));
  printf("%d allocations\n", allocations - before);

  changed = describe(16384, 256);
  report(matmul_launch(kernel, &changed, workspace, (size_t)1 << 40, stream));

  report(matmul_launch(kernel, &small, workspace, 65536, stream));
  report(matmul_launch(kernel, &small, NULL, bytes, stream));
  report(matmul_launch(kernel, NULL, workspace, bytes, stream));
  changed = small;
  changed.A.strides[1] = 2;
  report(matmul_launch(kernel, &changed, workspace, bytes, stream));
  changed = small;
  changed.B.sizes[1] = 8;
  report(matmul_launch(kernel, &changed, workspace, bytes, stream));
  matmul_destroy(kernel);
  return allocations == before;
}

// Calls the Llama block with addresses that only a mock driver can take.

#include "mlp.h"

#include <stdio.h>

static mlp_kernel *kernel;

static mlp_arguments describe(int64_t tokens) {
  mlp_arguments arguments = {
      .arg0 = {(void *)0x1000, {tokens, 4096}, {4096, 1}},
      .arg1 = {(void *)0x2000, {4096}, {1}},
      .arg2 = {(void *)0x3000, {14336, 4096}, {4096, 1}},
      .arg3 = {(void *)0x4000, {14336, 4096}, {4096, 1}},
      .arg4 = {(void *)0x5000, {4096, 14336}, {14336, 1}},
      .result0 = {(void *)0x6000, {tokens, 4096}, {4096, 1}}};
  return arguments;
}

static void call(const mlp_arguments *arguments, size_t bytes) {
  int status =
      mlp_launch(kernel, arguments, (void *)0x10000, bytes, (void *)0x5);
  if (status != 0)
    printf("%d: %s\n", status, mlp_error());
}

int main(void) {
  if (mlp_create(0, &kernel) != 0)
    return puts(mlp_error());
  size_t bytes = 0;
  for (int tokens = 16; tokens <= 4096; tokens *= 256) {
    mlp_arguments arguments = describe(tokens);
    if (mlp_workspace_size(kernel, &arguments, &bytes) != 0)
      return puts(mlp_error());
    printf("%d tokens need %zu bytes\n", tokens, bytes);
    call(&arguments, bytes);
  }

  mlp_arguments wrong = describe(4096);
  call(&wrong, 40000000);
  wrong.result0.sizes[0] = 2;
  call(&wrong, bytes);
  wrong = describe(4096);
  wrong.arg4.data = (void *)0x5002;
  call(&wrong, bytes);
  mlp_destroy(kernel);
  return 0;
}

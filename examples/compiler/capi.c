// Lowers the library's matmul through MLIR's C API.

#include "mlir-c/Pass.h"
#include "tilework-c/Dialect.h"

#include <stdio.h>

static MlirStringRef ref(const char *text) {
  return mlirStringRefCreateFromCString(text);
}

static void print(MlirStringRef text, void *file) {
  fwrite(text.data, 1, text.length, file);
}

static bool lower(MlirContext context, MlirModule module) {
  MlirPassManager pm = mlirPassManagerCreate(context);
  MlirOperation root = mlirModuleGetOperation(module);
  bool isLowered = mlirLogicalResultIsSuccess(mlirOpPassManagerAddPipeline(
                       mlirPassManagerGetAsOpPassManager(pm),
                       ref("tw-lower-to-nvvm{chip=sm_90a}"), print, stderr)) &&
                   mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(pm, root));
  if (isLowered)
    mlirOperationPrint(root, print, stdout);
  mlirPassManagerDestroy(pm);
  return isLowered;
}

int main(void) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  mlirTWRegisterDialects(registry);
  mlirTWRegisterPasses();
  MlirContext context = mlirContextCreateWithRegistry(registry, true);

  MlirAttribute scheduler =
      mlirTWSchedulerAttrParseGet(context, ref("order = along_m"));
  mlirAttributePrint(scheduler, print, stdout);
  MlirType work = mlirTWWorkTypeGet(context);
  printf(" %d %d %d %d %d\n", mlirAttributeIsATWScheduler(scheduler),
         mlirTypeIsATWSchedule(mlirTWScheduleTypeGet(context)),
         mlirTypeIsATWWork(work), mlirTypeIsATWSchedule(work),
         mlirTypeIsATWTile(work));

  MlirStringRef file = ref("matmul.mlir"), name = ref("BN"), value = ref("64");
  MlirModule module = mlirTWParseKernel(context, mlirTWGetLibraryKernel(file),
                                        file, 1, &name, &value);
  if (mlirModuleIsNull(module) || !lower(context, module))
    return 1;
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  mlirDialectRegistryDestroy(registry);
  return 0;
}

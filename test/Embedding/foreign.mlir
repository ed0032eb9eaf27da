// Ops of other dialects come through the whole lowering, in host and device code.
// RUN: tilework-opt %s --allow-unregistered-dialect --tw-lower-to-nvvm | FileCheck %s
// CHECK: gpu.module
// CHECK:   "other.tile"(%{{.*}}) {kept} : (i32) -> ()
// CHECK: llvm.func @main
// CHECK:   "other.host"() : () -> ()

tw.kernel @tiles(%size: i32) {
  %schedule = tw.schedule #tw.scheduler<> over matmul(%size, %size, %size) tile [8, 8, 8]
  tw.for_each_work %work in %schedule {
    %m, %n = tw.work.origin %work
    "other.tile"(%m) {kept} : (i32) -> ()
  }
}

func.func @main(%size: i32) {
  "other.host"() : () -> ()
  tw.launch @tiles(%size) : i32
  return
}

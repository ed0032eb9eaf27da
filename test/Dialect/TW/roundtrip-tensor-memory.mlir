// RUN: tilework-opt %s | tilework-opt | FileCheck %s
// RUN: tilework-opt %s --mlir-print-op-generic | tilework-opt | FileCheck %s
// RUN: tilework-opt %s --emit-bytecode | tilework-opt | FileCheck %s

#ctas = #tw.calc<1 + pairs(#tw.scheduler<pair = true>)>
#layout = #tw.wgmma<transposed = true, band = #tw.calc<16 * #ctas>>
!a = !tw.shared<[32, 64], bf16>
!b = !tw.shared<[128, 64], bf16>
!due = !tw.pending<tensor<64x128xf32, #layout>>
!sums = !tw.ring<2, !due>

// CHECK-LABEL: @hand_over
// CHECK-SAME:    !tw.ring<2, !tw.pending<tensor<64x128xf32, #tw.wgmma<transposed, band = 32>>>>
// CHECK:         %[[SUM:.*]] = tw.mma {{.*}} transposed into %{{.*}} cta_group 2 :
// CHECK:         tw.mma.send %{{.*}}, %[[SUM]] :
// CHECK:         tw.mma.receive %{{.*}} part %{{.*}} -> tensor<32x128xf32, #tw.wgmma<transposed, band = 32>>
func.func @hand_over(%sums: !sums, %a: !a, %b: !b, %part: i32) {
  %zero = tw.mma.zero : !due
  %sum = tw.mma %a, %b transposed into %zero cta_group #ctas : !a, !b, !due
  tw.mma.send %sums, %sum : !sums
  %half = tw.mma.receive %sums part %part : !sums -> tensor<32x128xf32, #layout>
  return
}

// CHECK: @bands(tensor<128x8xf32, #tw.wgmma<band = 32>>, tensor<64x8xf32, #tw.wgmma>)
func.func private @bands(tensor<128x8xf32, #tw.wgmma<band = 32>>, tensor<64x8xf32, #tw.wgmma<band = 16>>)

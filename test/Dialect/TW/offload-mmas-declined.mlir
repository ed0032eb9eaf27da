// Each command enables one of the commented lines, which keeps the MMAs in their role.
// DEFINE: %{why} = tilework-opt --tw-offload-mmas=chip=sm_100a+tcgen05 --remarks-filter=tw-offload-mmas 2>&1
// RUN: cat %s | %{why} | FileCheck %s --implicit-check-not=remark
// CHECK: tw.role "issue"

// RUN: sed 's|^ *// array:||' %s | %{why} | FileCheck %s --check-prefix=ARRAY
// ARRAY: remark: {{.*}}takes and releases may order its accesses to an array with another role's
// RUN: sed 's|^ *// barrier:||' %s | %{why} | FileCheck %s --check-prefix=BARRIER
// BARRIER: remark: {{.*}}the role waits for all threads of the CTA
// RUN: sed 's|^ *// slot:||' %s | %{why} | FileCheck %s --check-prefix=SLOT
// SLOT: remark: {{.*}}the op uses a slot of the MMAs' operands
// RUN: sed 's|^ *// count:||' %s | %{why} | FileCheck %s --check-prefix=COUNT
// COUNT: remark: {{.*}}another role cannot tell how often this op runs
// RUN: sed 's|^ *// empty:||' %s | %{why} | FileCheck %s --check-prefix=EMPTY
// EMPTY: remark: {{.*}}the sum does not consist of MMAs alone

!A = !tw.matrix<f32>
!X = !tw.matrix<bf16>
!a = !tw.shared<[64, 64], bf16>
!ring = !tw.ring<2, [!a]>
!acc = tensor<64x64xf32, #tw.wgmma>
!due = !tw.pending<!acc>

tw.kernel @f(%X: !X, %C: !A, %count: memref<i32>) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %ring = tw.ring : !ring
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %X[%zero, %zero] : !ring, !X
    // barrier: gpu.barrier
  }
  tw.role "multiply" warps 4 {
    %steps = memref.load %count[] : memref<i32>
    scf.for %i = %zero to %steps step %one : i32 {
      %slot, %a = tw.ring.take %ring : !ring
      %none = tw.mma.zero : !due
      %sum = tw.mma %a, %a transposed into %none : !a, !a, !due
      %acc = tw.await %sum : !due
      // slot: %x = tw.shared.load %a : !a -> tensor<64x64xbf16, #tw.wgmma>
      // array: %y = tw.cast %acc : !acc to tensor<64x64xbf16, #tw.wgmma>
      // array: tw.store %y, %X[%zero, %zero] : tensor<64x64xbf16, #tw.wgmma>, !X
      tw.ring.release %slot
      tw.store %acc, %C[%zero, %zero] : !acc, !A
    }
    // barrier: gpu.barrier
    // count: memref.store %one, %count[] : memref<i32>
    // empty: %nothing = tw.mma.zero : !due
    // empty: tw.await %nothing : !due
  }
}

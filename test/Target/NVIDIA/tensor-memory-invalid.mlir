// RUN: tilework-opt %s --split-input-file --verify-diagnostics --tw-allocate=chip=sm_100a+tcgen05

// expected-error @+1 {{#tw.wgmma needs bands of 16 or 32 rows, not 8}}
#layout = #tw.wgmma<band = 8>

// -----

// expected-error @+1 {{needs a multiple of 128 rows}}
!acc = tensor<64x8xf32, #tw.wgmma<band = 32>>

// -----

!a = !tw.shared<[64, 64], bf16>
!acc = tensor<64x64xf32, #tw.wgmma>
!due = !tw.pending<!acc>
!sums = !tw.ring<2, !due>
func.func @f(%sums: !sums) {
  // expected-error @+1 {{but has no 'part' to say which subtile that is}}
  tw.mma.receive %sums : !sums -> tensor<64x32xf32, #tw.wgmma>
  return
}

// -----

!sums = !tw.ring<2, !tw.pending<tensor<64x64xf32, #tw.wgmma>>>
func.func @f(%sums: !sums, %i: i32) {
  // expected-error @+1 {{but needs a shape that divides the sum's}}
  tw.mma.receive %sums part %i : !sums -> tensor<64x24xf32, #tw.wgmma>
  return
}

// -----

!sums = !tw.ring<2, !tw.pending<tensor<64x64xf32, #tw.wgmma>>>
func.func @f(%sums: !sums) {
  // expected-error @+1 {{but needs the sum's layout}}
  tw.mma.receive %sums : !sums -> tensor<64x64xf32, #tw.wgmma<transposed>>
  return
}

// -----

!a = tensor<128x64xf16, #tw.wgmma<band = 32>>
!b = !tw.shared<[64, 64], f16>
!due = !tw.pending<tensor<128x64xf32, #tw.wgmma<band = 32>>>
func.func @f(%a: !a, %b: !b, %sum: !due) {
  // expected-error @+1 {{layouts with band = 16, and the accumulator's rows, but has 'tensor<128x64xf16, #tw.wgmma<band = 32>>'}}
  %more = tw.mma %a, %b into %sum : !a, !b, !due
  return
}

// -----

!a = !tw.shared<[64, 64], bf16>
!acc = tensor<64x64xf32, #tw.wgmma>
!due = !tw.pending<!acc>
!sums = !tw.ring<2, !due>
func.func @f(%sums: !sums) {
  // expected-error @+1 {{must be ring of messages}}
  tw.ring.receive %sums : !sums
  return
}

// -----

!a = !tw.shared<[64, 64], bf16>
!acc = tensor<64x64xf32, #tw.wgmma>
!due = !tw.pending<!acc>
func.func @f(%a: !a, %none: !due) {
  // expected-error @+1 {{has cta_group 4, but needs 1, or 2}}
  %sum = tw.mma %a, %a transposed into %none cta_group 4 : !a, !a, !due
  return
}

// -----

!a = !tw.shared<[64, 64], bf16>
!acc = tensor<64x128xf32, #tw.wgmma>
!due = !tw.pending<!acc>
tw.kernel @f(%A: !tw.matrix<bf16>) {
  %zero = arith.constant 0 : i32
  %ring = tw.ring : !tw.ring<2, [!a]>
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%zero, %zero] : !tw.ring<2, [!a]>, !tw.matrix<bf16>
  }
  tw.role "multiply" warps 4 {
    %slot, %a = tw.ring.take %ring : !tw.ring<2, [!a]>
    %none = tw.mma.zero : !due
    // expected-error @+1 {{with 'cta_group 2' needs a scheduler with pair = true}}
    %sum = tw.mma %a, %a transposed into %none cta_group 2 : !a, !a, !due
    %acc = tw.await %sum : !due
    tw.ring.release %slot
  }
}

// -----

!a = !tw.shared<[64, 64], bf16>
!acc = tensor<64x64xf32, #tw.wgmma>
!due = !tw.pending<!acc>
tw.kernel @f(%A: !tw.matrix<bf16>) {
  %zero = arith.constant 0 : i32
  tw.schedule #tw.scheduler<swap = true, pair = true> over matmul(%zero, %zero, %zero) tile [32, 64, 64]
  %ring = tw.ring : !tw.ring<2, [!a]>
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%zero, %zero] : !tw.ring<2, [!a]>, !tw.matrix<bf16>
  }
  tw.role "multiply" warps 4 {
    %slot, %a = tw.ring.take %ring : !tw.ring<2, [!a]>
    %none = tw.mma.zero : !due
    // expected-error @+1 {{is in a kernel that runs as pairs of CTAs, so it needs 'cta_group 2'}}
    %sum = tw.mma %a, %a transposed into %none : !a, !a, !due
    %acc = tw.await %sum : !due
    tw.ring.release %slot
  }
}

// -----

!a = !tw.shared<[64, 64], bf16>
!acc = tensor<64x128xf32, #tw.wgmma>
!due = !tw.pending<!acc>
tw.kernel @f(%A: !tw.matrix<bf16>) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  tw.grid %two, %one cluster [2, 1]
  %ring = tw.ring : !tw.ring<2, [!a]>
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%zero, %zero] : !tw.ring<2, [!a]>, !tw.matrix<bf16>
  }
  tw.role "multiply" warps 4 {
    %slot, %a = tw.ring.take %ring : !tw.ring<2, [!a]>
    %none = tw.mma.zero : !due
    // expected-error @+1 {{needs 128 rows in each CTA}}
    %sum = tw.mma %a, %a transposed into %none cta_group 2 : !a, !a, !due
    %acc = tw.await %sum : !due
    tw.ring.release %slot
  }
}

// -----

!a = !tw.shared<[128, 64], bf16>
!acc = tensor<128x128xf32, #tw.wgmma<band = 32>>
!due = !tw.pending<!acc>
tw.kernel @f(%A: !tw.matrix<bf16>) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  tw.grid %two, %one cluster [2, 1]
  %ring = tw.ring : !tw.ring<2, [!a]>
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%zero, %zero] : !tw.ring<2, [!a]>, !tw.matrix<bf16>
  }
  tw.role "multiply" warps 4 {
    %slot, %a = tw.ring.take %ring : !tw.ring<2, [!a]>
    %none = tw.mma.zero : !due
    // expected-error @+1 {{cannot take a part of the operand that the pair shares}}
    %sum = tw.mma %a, %a transposed into %none part %zero cta_group 2 : !a, !a, !due
    %acc = tw.await %sum : !due
    tw.ring.release %slot
  }
}

// -----

!a = !tw.shared<[128, 64], bf16>
!acc = tensor<128x8xf32, #tw.wgmma<band = 32>>
!due = !tw.pending<!acc>
tw.kernel @f(%A: !tw.matrix<bf16>) {
  %zero = arith.constant 0 : i32
  %ring = tw.ring : !tw.ring<2, [!a]>
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%zero, %zero] : !tw.ring<2, [!a]>, !tw.matrix<bf16>
  }
  tw.role "multiply" warps 4 {
    %slot, %a = tw.ring.take %ring : !tw.ring<2, [!a]>
    %none = tw.mma.zero : !due
    // expected-error @+1 {{is 8 wide, but in this form tcgen05 needs a multiple of 16 up to 256}}
    %sum = tw.mma %a, %a transposed into %none part %zero : !a, !a, !due
    %acc = tw.await %sum : !due
    tw.ring.release %slot
  }
}

// -----

!a = !tw.shared<[64, 64], bf16>
!acc = tensor<64x64xf32, #tw.wgmma>
!due = !tw.pending<!acc>
!sums = !tw.ring<2, !due>
tw.kernel @f(%A: !tw.matrix<bf16>) {
  %zero = arith.constant 0 : i32
  %ring = tw.ring : !tw.ring<2, [!a]>
  %sums = tw.ring : !sums
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%zero, %zero] : !tw.ring<2, [!a]>, !tw.matrix<bf16>
  }
  // expected-error @+1 {{sends sums, so it needs one warp, but has 4}}
  tw.role "multiply" warps 4 {
    %slot, %a = tw.ring.take %ring : !tw.ring<2, [!a]>
    %none = tw.mma.zero : !due
    %sum = tw.mma %a, %a transposed into %none : !a, !a, !due
    tw.mma.send %sums, %sum : !sums
    tw.ring.release %slot
  }
  tw.role "finish" warps 4 {
    tw.mma.receive %sums : !sums -> !acc
  }
}

// -----

!a = !tw.shared<[64, 64], bf16>
!acc = tensor<64x64xf32, #tw.wgmma>
!due = !tw.pending<!acc>
!sums = !tw.ring<2, !due>
tw.kernel @f(%A: !tw.matrix<bf16>) {
  %zero = arith.constant 0 : i32
  %ring = tw.ring : !tw.ring<2, [!a]>
  %sums = tw.ring : !sums
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%zero, %zero] : !tw.ring<2, [!a]>, !tw.matrix<bf16>
  }
  tw.role "multiply" warps 1 {
    %slot, %a = tw.ring.take %ring : !tw.ring<2, [!a]>
    %none = tw.mma.zero : !due
    %sum = tw.mma %a, %a transposed into %none : !a, !a, !due
    tw.mma.send %sums, %sum : !sums
    %other = tw.mma.zero : !due
    // expected-error @+1 {{cannot be in a role that sends sums}}
    tw.await %other : !due
    tw.ring.release %slot
  }
  tw.role "finish" warps 4 {
    tw.mma.receive %sums : !sums -> !acc
  }
}

// -----

!a = !tw.shared<[64, 64], bf16>
!acc = tensor<64x64xf32, #tw.wgmma>
!due = !tw.pending<!acc>
!sums = !tw.ring<2, !due>
tw.kernel @f(%A: !tw.matrix<bf16>) {
  %zero = arith.constant 0 : i32
  %ring = tw.ring : !tw.ring<2, [!a]>
  %sums = tw.ring : !sums
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%zero, %zero] : !tw.ring<2, [!a]>, !tw.matrix<bf16>
  }
  tw.role "multiply" warps 1 {
    %slot, %a = tw.ring.take %ring : !tw.ring<2, [!a]>
    %none = tw.mma.zero : !due
    %sum = tw.mma %a, %a transposed into %none : !a, !a, !due
    %other = tw.mma.zero : !due
    // expected-error @+1 {{has two sums of its ring under way at a time}}
    tw.mma.send %sums, %sum : !sums
    tw.mma.send %sums, %other : !sums
    tw.ring.release %slot
  }
  tw.role "finish" warps 4 {
    tw.mma.receive %sums : !sums -> !acc
    tw.mma.receive %sums : !sums -> !acc
  }
}

// -----

!a = !tw.shared<[64, 64], bf16>
!acc = tensor<64x64xf32, #tw.wgmma>
!due = !tw.pending<!acc>
!sums = !tw.ring<2, !due>
tw.kernel @f(%A: !tw.matrix<bf16>) {
  %zero = arith.constant 0 : i32
  %ring = tw.ring : !tw.ring<2, [!a]>
  %sums = tw.ring : !sums
  %others = tw.ring : !sums
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%zero, %zero] : !tw.ring<2, [!a]>, !tw.matrix<bf16>
  }
  tw.role "multiply" warps 1 {
    %slot, %a = tw.ring.take %ring : !tw.ring<2, [!a]>
    %none = tw.mma.zero : !due
    %sum = tw.mma %a, %a transposed into %none : !a, !a, !due
    %which = arith.constant true
    scf.if %which {
      // expected-note @+1 {{the other ring}}
      tw.mma.send %sums, %sum : !sums
    } else {
      // expected-error @+1 {{takes a sum that may go to another ring too}}
      tw.mma.send %others, %sum : !sums
    }
    tw.ring.release %slot
  }
  tw.role "finish" warps 4 {
    tw.mma.receive %sums : !sums -> !acc
    tw.mma.receive %others : !sums -> !acc
  }
}

// -----

!a = !tw.shared<[128, 64], bf16>
!acc = tensor<128x128xf32, #tw.wgmma<band = 32>>
!due = !tw.pending<!acc>
!sums = !tw.ring<5, !due>
// expected-error @+1 {{needs 640 columns of tensor memory, but sm_100a+tcgen05 has 512}}
tw.kernel @f(%A: !tw.matrix<bf16>) {
  %zero = arith.constant 0 : i32
  %ring = tw.ring : !tw.ring<2, [!a]>
  // expected-note @+1 {{this ring takes 640; give it fewer stages, or narrower sums}}
  %sums = tw.ring : !sums
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%zero, %zero] : !tw.ring<2, [!a]>, !tw.matrix<bf16>
  }
  tw.role "multiply" warps 1 {
    %slot, %a = tw.ring.take %ring : !tw.ring<2, [!a]>
    %none = tw.mma.zero : !due
    %sum = tw.mma %a, %a transposed into %none : !a, !a, !due
    tw.mma.send %sums, %sum : !sums
    tw.ring.release %slot
  }
  tw.role "finish" warps 4 {
    tw.mma.receive %sums : !sums -> !acc
  }
}

// -----

!a = !tw.shared<[192, 64], bf16>
!acc = tensor<64x192xf32, #tw.wgmma>
!due = !tw.pending<!acc>
// expected-error @+1 {{needs 576 columns of tensor memory}}
tw.kernel @f(%A: !tw.matrix<bf16>) {
  %zero = arith.constant 0 : i32
  %ring = tw.ring : !tw.ring<2, [!a]>
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%zero, %zero] : !tw.ring<2, [!a]>, !tw.matrix<bf16>
  }
  // expected-note @+1 {{take 576; use narrower tiles or fewer replicas}}
  tw.role "multiply" (%g of 5) warps 4 {
    %slot, %a = tw.ring.take %ring : !tw.ring<2, [!a]>
    %none = tw.mma.zero : !due
    %sum = tw.mma %a, %a transposed into %none part %zero : !a, !a, !due
    %acc = tw.await %sum : !due
    tw.ring.release %slot
  }
}

// -----

!a = !tw.shared<[128, 64], bf16>
!acc = tensor<128x256xf32, #tw.wgmma<band = 32>>
!due = !tw.pending<!acc>
!sums = !tw.ring<2, !due>
tw.kernel @f(%A: !tw.matrix<bf16>) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  tw.grid %two, %one cluster [2, 1]
  // expected-error @+1 {{feeds the MMAs of a pair of CTAs, so it needs one consumer}}
  %ring = tw.ring : !tw.ring<2, [!a]>
  %sums = tw.ring : !sums
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%zero, %zero] pieces 2 : !tw.ring<2, [!a]>, !tw.matrix<bf16>
  }
  tw.role "multiply" warps 1 {
    %slot, %a = tw.ring.take %ring : !tw.ring<2, [!a]>
    %none = tw.mma.zero : !due
    %sum = tw.mma %a, %a transposed into %none cta_group 2 : !a, !a, !due
    tw.mma.send %sums, %sum : !sums
    tw.ring.release %slot
  }
  tw.role "finish" warps 4 {
    tw.mma.receive %sums : !sums -> !acc
  }
}

// -----

!a = !tw.shared<[64, 64], bf16>
!acc = tensor<64x128xf32, #tw.wgmma>
!due = !tw.pending<!acc>
tw.kernel @f(%A: !tw.matrix<bf16>) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  tw.grid %two, %one cluster [2, 1]
  %ring = tw.ring : !tw.ring<2, [!a]>
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%zero, %zero] : !tw.ring<2, [!a]>, !tw.matrix<bf16>
  }
  tw.role "multiply" (%g of 2) warps 4 {
    %slot, %a = tw.ring.take %ring : !tw.ring<2, [!a]>
    %none = tw.mma.zero : !due
    %p = arith.constant dense<0.0> : tensor<64x64xbf16, #tw.wgmma>
    %first = tw.mma %p, %a into %none cta_group 2 : tensor<64x64xbf16, #tw.wgmma>, !a, !due
    // expected-error @+1 {{needs 'a' in registers, as another MMA of its role has}}
    %sum = tw.mma %a, %a transposed into %first cta_group 2 : !a, !a, !due
    %acc = tw.await %sum : !due
    tw.ring.release %slot
  }
}

// -----

tw.kernel @f() {
  // expected-error @+1 {{has a sum in tensor memory, which needs a #tw.wgmma layout}}
  %sums = tw.ring : !tw.ring<2, !tw.pending<tensor<32x32xf32, #tw.mfma<32, 4>>>>
}

// -----

!a = !tw.shared<[128, 64], bf16>
!ring = !tw.ring<2, [!a]>
!acc = tensor<128x256xf32, #tw.wgmma<band = 32>>
!due = !tw.pending<!acc>
!sums = !tw.ring<2, !due>
tw.kernel @f(%A: !tw.matrix<bf16>, %i: i32) {
  %two = arith.constant 2 : i32
  tw.grid %two, %two cluster [2, 1]
  %ring = tw.ring : !ring
  %sums = tw.ring : !sums
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%i, %i] : !ring, !tw.matrix<bf16>
  }
  tw.role "multiply" warps 1 {
    %slot, %a = tw.ring.take %ring : !ring
    %none = tw.mma.zero : !due
    // expected-error @+1 {{uses a slot of a pair's sending role, which only MMAs may}}
    tw.shared.clear %a from %i : !a
    %sum = tw.mma %a, %a transposed into %none cta_group 2 : !a, !a, !due
    tw.mma.send %sums, %sum : !sums
    tw.ring.release %slot
  }
  tw.role "finish" warps 4 {
    tw.mma.receive %sums : !sums -> !acc
  }
}

// -----

!a = !tw.shared<[128, 64], bf16>
!ring = !tw.ring<2, [!a]>
!acc = tensor<128x256xf32, #tw.wgmma<band = 32>>
!due = !tw.pending<!acc>
!sums = !tw.ring<2, !due>
tw.kernel @f(%A: !tw.matrix<bf16>, %i: i32) {
  %two = arith.constant 2 : i32
  tw.grid %two, %two cluster [2, 1]
  // expected-error @+1 {{or let the role that needs the sum run the MMAs}}
  %ring = tw.ring : !ring
  %sums = tw.ring : !sums
  tw.role "load" warps 1 {
    // expected-note @+1 {{'tw.ring.acquire' fills it here}}
    %slot, %a = tw.ring.acquire %ring : !ring
    tw.ring.commit %slot
  }
  tw.role "multiply" warps 1 {
    %slot, %a = tw.ring.take %ring : !ring
    %none = tw.mma.zero : !due
    %sum = tw.mma %a, %a transposed into %none cta_group 2 : !a, !a, !due
    tw.mma.send %sums, %sum : !sums
    tw.ring.release %slot
  }
  tw.role "finish" warps 4 {
    tw.mma.receive %sums : !sums -> !acc
  }
}

// -----

!a = !tw.shared<[128, 64], bf16>
!ring = !tw.ring<2, [!a]>
!acc = tensor<128x256xf32, #tw.wgmma<band = 32>>
!due = !tw.pending<!acc>
!sums = !tw.ring<2, !due>
tw.kernel @f(%A: !tw.matrix<bf16>, %i: i32) {
  %two = arith.constant 2 : i32
  tw.grid %two, %two cluster [1, 2]
  %ring = tw.ring : !ring
  %sums = tw.ring : !sums
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%i, %i] : !ring, !tw.matrix<bf16>
  }
  tw.role "multiply" warps 1 {
    %slot, %a = tw.ring.take %ring : !ring
    %none = tw.mma.zero : !due
    // expected-error @+1 {{or a tw.grid with cluster [2, 1]}}
    %sum = tw.mma %a, %a transposed into %none cta_group 2 : !a, !a, !due
    tw.mma.send %sums, %sum : !sums
    tw.ring.release %slot
  }
  tw.role "finish" warps 4 {
    tw.mma.receive %sums : !sums -> !acc
  }
}

// -----

!a = !tw.shared<[128, 64], bf16>
!ring = !tw.ring<2, [!a]>
!acc = tensor<128x256xf32, #tw.wgmma<band = 32>>
!due = !tw.pending<!acc>
tw.kernel @f(%A: !tw.matrix<bf16>, %i: i32) {
  %two = arith.constant 2 : i32
  tw.grid %two, %two cluster [2, 1]
  %ring = tw.ring : !ring
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%i, %i] : !ring, !tw.matrix<bf16>
  }
  tw.role "multiply" warps 4 {
    %slot, %a = tw.ring.take %ring : !ring
    %none = tw.mma.zero : !due
    %all = scf.for %k = %i to %two step %two iter_args(%old = %none) -> !due : i32 {
      %sum = tw.mma %a, %a transposed into %old cta_group 2 : !a, !a, !due
      scf.yield %sum : !due
    }
    // expected-error @+1 {{with 'after' in a pair needs an MMA on every path from the take}}
    tw.ring.release %slot after %all : !due
    %acc = tw.await %all : !due
  }
}

// -----

// A sender's release holds one slot, with or without `after`. No thread has the registers for this sum.
!a = !tw.shared<[128, 64], bf16>
!b = !tw.shared<[256, 64], bf16>
!ring = !tw.ring<1, [!a, !b]>
!acc = tensor<128x256xf32, #tw.wgmma<band = 32>>
!due = !tw.pending<!acc>
!sums = !tw.ring<2, !due>
tw.kernel @f(%A: !tw.matrix<bf16>, %C: !tw.matrix<f32>, %i: i32) {
  %ring = tw.ring : !ring
  %sums = tw.ring : !sums
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%i, %i], %A[%i, %i] : !ring, !tw.matrix<bf16>, !tw.matrix<bf16>
  }
  tw.role "multiply" warps 1 {
    %slot, %a, %b = tw.ring.take %ring : !ring
    %none = tw.mma.zero : !due
    %sum = tw.mma %a, %b transposed into %none : !a, !b, !due
    tw.ring.release %slot after %sum : !due
    tw.mma.send %sums, %sum : !sums
  }
  // expected-error @+1 {{registers per thread, but has 248}}
  tw.role "finish" warps 4 {
    // expected-note @+1 {{make them smaller or divide them among more replicas, with 'part'}}
    %acc = tw.mma.receive %sums : !sums -> !acc
    tw.store %acc, %C[%i, %i] : !acc, !tw.matrix<f32>
  }
}

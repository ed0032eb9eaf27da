// RUN: tilework-opt %s --split-input-file --verify-diagnostics --tw-check-kernels

tw.kernel @f() {
  // expected-note @+1 {{move it above this role}}
  tw.role "r" warps 1 {}
  // expected-error @+1 {{follows a role, but roles must come last}}
  gpu.barrier
}

// -----

tw.kernel @f(%n: i32) {
  // expected-note @+1 {{the grid is set here}}
  tw.grid %n, %n cluster [1, 1]
  // expected-error @+1 {{sets the kernel's grid a second time}}
  %s = tw.schedule #tw.scheduler<> over matmul(%n, %n, %n) tile [8, 8, 8]
}

// -----

// expected-error @+1 {{has roles, which decide its 'threads'}}
tw.kernel @f() attributes {threads = 32 : i32} {
  tw.role "r" warps 1 {}
}

// -----

tw.kernel @f(%ok: i1) {
  tw.role "math" warps 4 {
    // expected-error @+1 {{must be directly under the kernel}}
    tw.require %ok, "no"
  }
}

// -----

!acc = tensor<64x64xf32, #tw.wgmma>
tw.kernel @f(%x: f32) {
  // expected-note @+1 {{compute the tile inside the role}}
  %t = tw.splat %x : !acc
  tw.role "r" warps 4 {
    // expected-error @+1 {{uses a register tile from outside its role}}
    %n = arith.negf %t : !acc
  }
}

// -----

!acc = tensor<64x64xf32, #tw.wgmma>
!due = !tw.pending<!acc>
tw.kernel @f() {
  // expected-error @+1 {{must be inside a tw.role}}
  %zero = tw.mma.zero : !due
}

// -----

!acc = tensor<64x64xf32, #tw.wgmma>
!due = !tw.pending<!acc>
tw.kernel @f() {
  tw.role "math" warps 4 {
    scf.execute_region {
      cf.br ^next
    ^next:
      // expected-error @+1 {{must be in structured control flow, not in 'scf.execute_region'}}
      %zero = tw.mma.zero : !due
      scf.yield
    }
  }
}

// -----

!tile = !tw.shared<[64, 64], f16>
!ring = !tw.ring<2, [!tile]>
tw.kernel @f(%c: i1) {
  %ring = tw.ring : !ring
  // expected-error @+1 {{cannot take a ring}}
  %same = arith.select %c, %ring, %ring : !ring
}

// -----

!mat = memref<?x?xf16>
!tile = !tw.shared<[64, 64], f16>
!ring = !tw.ring<2, [!tile]>
tw.kernel @f(%A: !mat, %i: i32) {
  %ring = tw.ring : !ring
  tw.role "load" (%g of 2) warps 1 {
    // expected-error @+1 {{is in a role with 2 replicas, but a ring has one filler}}
    tw.ring.fill %ring with %A[%i, %i] : !ring, !mat
  }
}

// -----

!mat = memref<?x?xf16>
!tile = !tw.shared<[64, 64], f16>
!ring = !tw.ring<2, [!tile]>
tw.kernel @f(%A: !mat, %i: i32) {
  %ring = tw.ring : !ring
  tw.role "one" warps 1 {
    // expected-error @+1 {{fills a ring that another role fills too}}
    tw.ring.fill %ring with %A[%i, %i] : !ring, !mat
  }
  // expected-note @+1 {{the other role}}
  tw.role "two" warps 1 {
    tw.ring.fill %ring with %A[%i, %i] : !ring, !mat
  }
}

// -----

!mat = memref<?x?xf16>
!tile = !tw.shared<[64, 64], f16>
!ring = !tw.ring<2, [!tile]>
tw.kernel @f(%A: !mat, %i: i32) {
  // expected-error @+1 {{is filled but never taken from}}
  %ring = tw.ring : !ring
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%i, %i] : !ring, !mat
  }
  tw.role "use" warps 4 {
    gpu.barrier
  }
}

// -----

!tile = !tw.shared<[64, 64], f16>
!ring = !tw.ring<2, [!tile]>
tw.kernel @f() {
  // expected-error @+1 {{is taken from but never filled}}
  %ring = tw.ring : !ring
  tw.role "use" warps 1 {
    %slot, %t = tw.ring.take %ring : !ring
  }
}

// -----

!mat = memref<?x?xf16>
!tile = !tw.shared<[64, 64], f16>
!ring = !tw.ring<2, [!tile]>
tw.kernel @f(%A: !mat, %i: i32) {
  %ring = tw.ring : !ring
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%i, %i] : !ring, !mat
  }
  tw.role "use" warps 4 {
    // expected-error @+1 {{this slot is never released}}
    %slot, %t = tw.ring.take %ring : !ring
  }
}

// -----

!mat = memref<?x?xf16>
!tile = !tw.shared<[64, 64], f16>
!ring = !tw.ring<2, [!tile]>
tw.kernel @f(%A: !mat, %i: i32) {
  %ring = tw.ring : !ring
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%i, %i] : !ring, !mat
  }
  tw.role "use" warps 4 {
    // expected-error @+1 {{this slot is released more than once}}
    %slot, %t = tw.ring.take %ring : !ring
    tw.ring.release %slot
    // expected-note @+1 {{one of the uses}}
    tw.ring.release %slot
  }
}

// -----

!mat = memref<?x?xf16>
!tile = !tw.shared<[64, 64], f16>
!ring = !tw.ring<2, [!tile]>
tw.kernel @f(%A: !mat, %i: i32, %c: i1) {
  %ring = tw.ring : !ring
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%i, %i] : !ring, !mat
  }
  tw.role "use" warps 4 {
    // expected-error @+1 {{this slot is not released on every path}}
    %slot, %t = tw.ring.take %ring : !ring
    // expected-note @+1 {{a branch of this op drops it}}
    scf.if %c {
      tw.ring.release %slot
    }
  }
}

// -----

!acc = tensor<64x64xf32, #tw.wgmma>
!due = !tw.pending<!acc>
tw.kernel @f() {
  tw.role "math" warps 4 {
    // expected-error @+1 {{this accumulator is never awaited or added to}}
    %zero = tw.mma.zero : !due
  }
}

// -----

!acc = tensor<64x64xf32, #tw.wgmma>
!due = !tw.pending<!acc>
tw.kernel @f(%n: i32) {
  tw.role "math" warps 4 {
    // expected-error @+1 {{this accumulator is awaited or added to in a loop that does not define it}}
    %zero = tw.mma.zero : !due
    // expected-note @+1 {{pass it through the arguments}}
    scf.for %k = %n to %n step %n : i32 {
      %acc = tw.await %zero : !due
    }
  }
}

// -----

!acc = tensor<64x64xf32, #tw.wgmma>
!due = !tw.pending<!acc>
tw.kernel @f(%c: i1) {
  tw.role "math" warps 4 {
    %zero = tw.mma.zero : !due
    // expected-error @+1 {{cannot take a '!tw.pending}}
    %same = arith.select %c, %zero, %zero : !due
  }
}

// -----

tw.kernel @f() {
  tw.role "math" warps 4 {
    %slot = ub.poison : !tw.slot
    // expected-error @+1 {{needs a slot that always comes from one ring}}
    tw.ring.release %slot
  }
}

// -----

// Folding leaves poison at the top of the kernel, without a location.
!due = !tw.pending<tensor<64x64xf32, #tw.wgmma>>
tw.kernel @f() {
  %sum = ub.poison : !due loc(unknown)
  tw.role "math" warps 4 {
    // expected-error @+1 {{that is poison; get it from tw.mma.zero}}
    %acc = tw.await %sum : !due
  }
}

// -----

!mat = memref<?x?xf16>
!tile = !tw.shared<[64, 64], f16>
!acc = tensor<64x64xf32, #tw.wgmma>
!due = !tw.pending<!acc>
tw.kernel @f(%A: !mat, %i: i32) {
  // expected-note @+1 {{give this ring 2 stages or more}}
  %ring = tw.ring : !tw.ring<1, [!tile]>
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%i, %i] : !tw.ring<1, [!tile]>, !mat
  }
  tw.role "use" warps 4 {
    %slot, %t = tw.ring.take %ring : !tw.ring<1, [!tile]>
    %zero = tw.mma.zero : !due
    // expected-error @+1 {{with 'after' holds two slots at a time}}
    tw.ring.release %slot after %zero : !due
    %acc = tw.await %zero : !due
  }
}

// -----

!mat = memref<?x?xf16>
!tile = !tw.shared<[64, 64], f16>
!ring = !tw.ring<2, [!tile]>
!acc = tensor<64x64xf32, #tw.wgmma>
!due = !tw.pending<!acc>
tw.kernel @f(%A: !mat, %i: i32) {
  %ring = tw.ring : !ring
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%i, %i] : !ring, !mat
  }
  tw.role "use" warps 4 {
    %slot, %t = tw.ring.take %ring : !ring
    %zero = tw.mma.zero : !due
    // expected-note @+1 {{release the slot before this op}}
    %acc = tw.await %zero : !due
    // expected-error @+1 {{follows an MMA that is already consumed}}
    tw.ring.release %slot after %zero : !due
  }
}

// -----

tw.kernel @no_size() {
  // expected-error @below {{has no size; give the kernel the attribute shared_bytes}}
  %all = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
}

// -----

// expected-warning @below {{'tw.kernel' ignores the attribute 'num_threads'; it knows 'threads'}}
tw.kernel @misspelled() attributes {num_threads = 128 : i32, nvvm.minctasm = 1 : i32} {
  // expected-warning @below {{'tw.role' ignores the attribute 'registers'}}
  tw.role "use" warps 4 attributes {registers = 40} {}
}

// -----

!ring = !tw.ring<2, [!tw.shared<[64, 64], bf16>]>
tw.kernel @f(%K: memref<?x?xbf16>, %i: i32) {
  %ring = tw.ring : !ring
  // expected-note @+1 {{give this role more warps}}
  tw.role "load" warps 1 {
    // expected-error @+1 {{needs a thread for each of its 64 pieces}}
    tw.ring.fill %ring with %K[%i, %i] pieces 64 : !ring, memref<?x?xbf16>
  }
  tw.role "use" warps 4 {
    %slot, %tile = tw.ring.take %ring : !ring
    tw.ring.release %slot
  }
}

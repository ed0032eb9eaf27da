// One MMA in NVVM's own ops, issued twice. `image` is each CTA's A and B as they lie in shared
// memory, and `held` is an A for tensor memory. `out` gets all lanes of the sums' columns.
#ctas = #tw.param<"ctas", 1>
#group = #nvvm.cta_group<cta_1>
#kind = #nvvm.tcgen05_mma_kind<f16>
#rows = #nvvm.tcgen05_ldst_shape<shape_32x32b>
!shared = memref<?xi8, #gpu.address_space<workgroup>>

tw.kernel @mma(%form: i32, %a_bits: i64, %b_bits: i64, %a_is_held: i32, %lane: i32, %width: i32,
               %image: memref<?x4096xi32>, %held: memref<?x128x8xi32>, %out: memref<?x128x256xi32>)
    attributes {threads = 128 : i32, shared_bytes = 17408 : i32} {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %c128 = arith.constant 128 : index
  %c4096 = arith.constant 4096 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  %c16 = arith.constant 16 : i32
  %c32 = arith.constant 32 : i32
  %columns = arith.constant 512 : i32
  %true = arith.constant true
  %false = arith.constant false
  %ctas = arith.constant #ctas
  tw.grid %ctas, %one cluster [#ctas, 1]

  %cta = gpu.block_id x
  %thread = gpu.thread_id x
  %tid = arith.index_cast %thread : index to i32
  %warp = arith.divui %tid, %c32 : i32
  %is_first_warp = arith.cmpi eq, %warp, %zero : i32
  %is_first = arith.cmpi eq, %tid, %zero : i32
  %leads = arith.cmpi eq, %cta, %c0 : index
  %base = twnv.shared_base
  %barrier = llvm.inttoptr %base : i32 to !llvm.ptr<3>
  %word = llvm.getelementptr %barrier[8] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
  %operands = llvm.getelementptr %barrier[1024] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
  scf.if %is_first {
    nvvm.mbarrier.init %barrier, %one : !llvm.ptr<3>, i32
  }
  nvvm.cluster.arrive // start
  nvvm.cluster.wait // start
  scf.if %is_first_warp {
    nvvm.tcgen05.alloc %word, %columns {group = #group} : !llvm.ptr<3>, i32
    nvvm.tcgen05.relinquish_alloc_permit {group = #group}
  }
  scf.for %i = %thread to %c4096 step %c128 {
    %value = memref.load %image[%cta, %i] : memref<?x4096xi32>
    %at = arith.index_cast %i : index to i32
    %place = llvm.getelementptr %operands[%at] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
    llvm.store %value, %place : i32, !llvm.ptr<3>
  }
  nvvm.fence.proxy {kind = #nvvm.proxy_kind<async>}
  gpu.barrier

  // The sums take the first 256 columns, and A the next 8.
  %tensor = llvm.load %word : !llvm.ptr<3> -> !llvm.ptr<6>
  %first_lane = arith.muli %warp, %c32 : i32
  %own_lanes = arith.shli %first_lane, %c16 : i32
  %own = llvm.getelementptr %tensor[%own_lanes] : (!llvm.ptr<6>, i32) -> !llvm.ptr<6>, i8
  %own_a = llvm.getelementptr %own[256] : (!llvm.ptr<6>) -> !llvm.ptr<6>, i8
  %row = vector.load %held[%cta, %thread, %c0] : memref<?x128x8xi32>, vector<8xi32>
  nvvm.tcgen05.st %own_a, %row {shape = #rows} : vector<8xi32>
  nvvm.tcgen05.wait <store>
  nvvm.tcgen05.fence <before>
  nvvm.cluster.arrive // operands
  nvvm.cluster.wait // operands

  %issues = arith.andi %leads, %is_first : i1
  scf.if %issues {
    %address = llvm.ptrtoint %operands : !llvm.ptr<3> to i32
    %field = arith.shrui %address, %c4 : i32
    %start = arith.extui %field : i32 to i64
    %a = arith.addi %a_bits, %start : i64
    %b = arith.addi %b_bits, %start : i64
    %lanes = arith.shli %lane, %c16 : i32
    %d = llvm.getelementptr %tensor[%lanes] : (!llvm.ptr<6>, i32) -> !llvm.ptr<6>, i8
    %held_a = llvm.getelementptr %d[256] : (!llvm.ptr<6>) -> !llvm.ptr<6>, i8
    %is_held = arith.cmpi ne, %a_is_held, %zero : i32
    nvvm.tcgen05.fence <after> // operands
    scf.if %is_held {
      nvvm.tcgen05.mma %d, %held_a, %b, %form, %false {kind = #kind, ctaGroup = #group} : (!llvm.ptr<6>, !llvm.ptr<6>, i64, i32, i1)
      nvvm.tcgen05.mma %d, %held_a, %b, %form, %true {kind = #kind, ctaGroup = #group} : (!llvm.ptr<6>, !llvm.ptr<6>, i64, i32, i1)
    } else {
      nvvm.tcgen05.mma %d, %a, %b, %form, %false {kind = #kind, ctaGroup = #group} : (!llvm.ptr<6>, i64, i64, i32, i1)
      nvvm.tcgen05.mma %d, %a, %b, %form, %true {kind = #kind, ctaGroup = #group} : (!llvm.ptr<6>, i64, i64, i32, i1)
    }
    %bits = arith.constant #tw.calc<2 * #ctas - 1>
    %mask = arith.trunci %bits : i32 to i16
    nvvm.tcgen05.commit %barrier, multicast_mask = %mask {group = #group} : !llvm.ptr<3>, i16
  }
  nvvm.mbarrier.try_wait.parity %barrier, %zero, %one : !llvm.ptr<3>, i32, i32
  nvvm.tcgen05.fence <after> // sums

  %end = arith.index_cast %width : i32 to index
  scf.for %column = %c0 to %end step %c8 {
    %at = arith.index_cast %column : index to i32
    %place = llvm.getelementptr %own[%at] : (!llvm.ptr<6>, i32) -> !llvm.ptr<6>, i8
    %sums = nvvm.tcgen05.ld %place {shape = #rows} : vector<8xi32>
    vector.store %sums, %out[%cta, %thread, %column] : memref<?x128x256xi32>, vector<8xi32>
  }
  nvvm.tcgen05.wait <load>
  nvvm.cluster.arrive // end
  nvvm.cluster.wait // end
  scf.if %is_first_warp {
    nvvm.tcgen05.dealloc %tensor, %columns {group = #group} : !llvm.ptr<6>, i32
  }
}

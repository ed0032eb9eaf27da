// Carries 100 values per thread round a loop, with room for 64.
!tile = tensor<100x1024xf32, #tw.cyclic<1024>>
tw.kernel @spill(%data: memref<?x?xf32>, %steps: i32) attributes {threads = 1024 : i32} {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %first = tw.load %data[%zero, %zero] : memref<?x?xf32> -> !tile
  %last = scf.for %i = %zero to %steps step %one iter_args(%x = %first) -> !tile : i32 {
    %next = math.fma %x, %x, %x : !tile
    scf.yield %next : !tile
  }
  tw.store %last, %data[%zero, %zero] : !tile, memref<?x?xf32>
}

// RUN: tilework-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{the tw dialect has no type 'tile'}}
!t = !tw.tile

// -----

// expected-error @+1 {{the tw dialect has no attribute or scheduler part 'spiral'; dispatch takes persistent, transient, queue, cluster_launch_control; order takes along_n,}}
#s = #tw.scheduler<order = spiral>

// -----

// expected-error @+1 {{unknown scheduler key 'speed'}}
#s = #tw.scheduler<speed = 1>

// -----

// expected-error @+1 {{'order' is given twice}}
#s = #tw.scheduler<order = along_m, order = along_n>

// -----

// expected-error @+1 {{#tw.along_m is not a dispatch}}
#s = #tw.scheduler<dispatch = along_m>

// -----

// expected-error @+1 {{#tw.transient is not an order}}
#s = #tw.scheduler<order = transient>

// -----

// expected-error @+1 {{the height of a band is 0, but must be between 1 and 65536}}
#s = #tw.scheduler<order = swizzle<0>>

// -----

// expected-error @+1 {{the width of a band is -2}}
#s = #tw.scheduler<order = swizzle_n<-2>>

// -----

// expected-error @+1 {{a cluster has 2 extents, but 1 are given}}
#s = #tw.scheduler<cluster = [2]>

// -----

// expected-error @+1 {{a cluster extent is -1}}
#s = #tw.scheduler<cluster = [-1, 1]>

// -----

// expected-error @+1 {{the cluster has 16 CTAs, but at most 8 are allowed}}
#s = #tw.scheduler<cluster = [4, 4]>

// -----

// expected-error @+1 {{expected an integer, but found f32}}
!t = !tw.shared<[f32, 64], f16>

// -----

// expected-error @+1 {{expected 'row', 'column' or a #tw.major}}
!t = !tw.matrix<f16, diagonal>

// -----

// expected-error @+1 {{a shared tile has 1 or 2 sizes, but 3 are given}}
!t = !tw.shared<[2, 64, 64], f16>

// -----

// expected-error @+1 {{a tile size is 0}}
!t = !tw.shared<[0, 64], f16>

// -----

// expected-error @+1 {{of 4, 8, 16 or 32 bits, not 'f64'}}
!t = !tw.shared<[64, 64], f64>

// -----

// expected-error @+1 {{a column of this shared tile has 48 bytes, but needs a multiple of 32}}
!t = !tw.shared<[24, 64], f16, column>

// -----

// expected-error @+1 {{this shared tile has 12 rows, but needs a multiple of 8}}
!t = !tw.shared<[12, 64], f16>

// -----

// expected-error @+1 {{a ring needs at least one tile}}
!t = !tw.ring<2, []>

// -----

// expected-error @+1 {{or else i32 or a vector of up to 32 of them}}
!t = !tw.ring<2, vector<33xi32>>

// -----

// expected-error @+1 {{or else i32 or a vector of up to 32 of them}}
!t = !tw.ring<2, f32>

// -----

!tile = !tw.shared<[64, 64], f16>
// expected-error @+1 {{the number of stages is 0}}
!t = !tw.ring<0, [!tile]>

// -----

// expected-error @+1 {{an accumulator is an f32 tile with the #tw.wgmma or #tw.mfma<R, 4> layout}}
!t = !tw.pending<tensor<64x8xf16, #tw.wgmma>>

// -----

// expected-error @+1 {{#tw.along_m is not a layout}}
!t = !tw.regs<[64, 8], f32, #tw.along_m>

// -----

// expected-error @+1 {{#tw.wgmma needs a tile of rank 2}}
!t = tensor<64xf32, #tw.wgmma>

// -----

// expected-error @+1 {{needs a multiple of 64 rows and of 8 columns, but the tile is 32x8}}
!t = !tw.regs<[32, 8], f32, #tw.wgmma>

// -----

// expected-error @+1 {{needs a last dimension that is a multiple of 32, but it is 48}}
!t = tensor<48xf32, #tw.cyclic<32>>

// -----

// expected-error @+1 {{the thread count is 0}}
#l = #tw.cyclic<0>

// -----

// expected-error @+1 {{a register tile has a static shape of rank 1 to 3}}
!t = tensor<?xf32, #tw.cyclic<32>>

// -----

// expected-error @+1 {{a register tile holds integers or floats, not 'index'}}
!t = tensor<32xindex, #tw.cyclic<32>>

// -----

// expected-error @+1 {{each thread would hold 32768 elements}}
!t = tensor<2048x2048xf32, #tw.wgmma>

// -----

// expected-error @+1 {{the default of 'T' must be a type}}
!t = !tw.param<"T", 4>

// -----

// expected-error @+1 {{division by zero}}
#n = #tw.calc<4 floordiv (2 - 2)>

// -----

// expected-error @+1 {{4294967296 does not fit in an i32}}
#n = #tw.calc<65536 * 65536>

// -----

// expected-error @+1 {{more than 64 nested parentheses}}
#n = #tw.calc<(((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((1)))))))))))))))))))))))))))))))))))))))))))))))))))))))))))))))))>

// -----

// expected-error @+1 {{#tw.mfma needs 16 or 32 rows, and runs of 4, 8 or 16}}
#layout = #tw.mfma<8, 4>

// -----

// expected-error @+1 {{#tw.mfma<16, 8> needs a multiple of 16 rows and of 32 columns, but the tile is 16x16}}
!t = tensor<16x16xbf16, #tw.mfma<16, 8>>

// -----

// expected-error @+1 {{#tw.rows goes with the layout of a matrix, not with #tw.rows}}
#layout = #tw.rows<#tw.rows>

// -----

// expected-error @+1 {{3 groups cannot share the 64 rows of this Q buffer evenly}}
!q = !tw.q_buffer<[64, 32], 32, tensor<16x32xbf16, #tw.mfma<16, 8>>, groups [3, 1]>

// RUN: tilework-opt %s | FileCheck %s --check-prefix=DEFAULT
// RUN: tilework-opt %s -DN=40 -D T=f16 -Dscale=0.5 -Dflag=false -Dmajor=column \
// RUN:   -Dscheduler='order = along_m, cluster = [1, 2]' | FileCheck %s --check-prefix=SET
// RUN: tilework-opt %s -Dscheduler='#tw.scheduler<dispatch = transient>' \
// RUN:   | FileCheck %s --check-prefix=FULL

// RUN: not tilework-opt %s -DM=1 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: unknown parameter 'M'; the parameters are N, T, flag, major, scale, scheduler
// RUN: not tilework-opt %s -DN=1.5 2>&1 | FileCheck %s --check-prefix=KIND
// RUN: not tilework-opt %s -DN=f32 2>&1 | FileCheck %s --check-prefix=KIND
// RUN: not tilework-opt %s -DN=5000000000 2>&1 | FileCheck %s --check-prefix=KIND
// KIND: parameters.mlir:[[#@LINE+13]]:{{.*}} parameter 'N' cannot be '{{.*}}': expected a value like its default, 8 : i32
// RUN: not tilework-opt %s -DN='8, 9' 2>&1 | FileCheck %s --check-prefix=PASTED
// PASTED: parameter 'N' cannot be '8, 9': found trailing characters
// RUN: not tilework-opt %s -Dscheduler='order = 3' 2>&1 | FileCheck %s --check-prefix=INNER
// INNER: parameter 'scheduler' cannot be 'order = 3': 3 : i64 is not an order
// RUN: not tilework-opt %s -DN 2>&1 | FileCheck %s --check-prefix=SYNTAX
// SYNTAX: error: -D takes NAME=VALUE, not 'N'
// RUN: not tilework-opt %s -DN=8 -DN=16 2>&1 | FileCheck %s --check-prefix=TWICE
// TWICE: error: -D sets 'N' twice

// A value that a type rejects is reported at that type.
// RUN: not tilework-opt %s -DN=3 2>&1 | FileCheck %s --check-prefix=USE
// USE: parameters.mlir:[[#@LINE+3]]:{{.*}} but the tile is 64x3
#N = #tw.param<"N", 8>
!T = !tw.param<"T", f32>
!tile = !tw.regs<[64, #N], !T, #tw.wgmma>
#scheduler = #tw.param<"scheduler", #tw.scheduler<>>

// DEFAULT: @f(%arg0: memref<?x?xf32, strided<[?, 1], offset: ?>>)
// SET:     @f(%arg0: memref<?x?xf16, strided<[1, ?], offset: ?>>)
func.func @f(%matrix: !tw.matrix<!T, #tw.param<"major", #tw.major<row>>>) {
  // DEFAULT: arith.constant 5 : i32
  // SET:     arith.constant 26 : i32
  %n = arith.constant #tw.calc<(#N + 1) * 2 floordiv 3 - min(#N ceildiv 16, 2) + max(-1, #N floordiv 32)>
  // DEFAULT: arith.constant 2.0{{.*}} : f32
  // SET:     arith.constant 5.0{{.*}}e-01 : f32
  %scale = arith.constant #tw.param<"scale", 2.0 : f32>
  // DEFAULT: arith.constant true
  // SET:     arith.constant false
  %flag = arith.constant #tw.param<"flag", true>
  // DEFAULT: dense<0.0{{.*}}> : tensor<64x8xf32, #tw.wgmma>
  // SET:     dense<0.0{{.*}}> : tensor<64x40xf16, #tw.wgmma>
  %zeros = arith.constant dense<0.0> : !tile
  // DEFAULT: #tw.scheduler<dispatch = persistent> {{.*}} tile [64, 8, 16]
  // SET:     #tw.scheduler<dispatch = persistent, order = along_m, cluster = [1, 2]> {{.*}} tile [64, 40, 16]
  // FULL:    #tw.scheduler<dispatch = transient>
  %schedule = tw.schedule #scheduler over matmul(%n, %n, %n) tile [64, #N, 16]
  return
}

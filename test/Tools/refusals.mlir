// What nothing lowers is one error at the user's line, by the name that stands there.
// RUN: split-file --leading-lines %s %t
// DEFINE: %{case} =
// DEFINE: %{flags} =
// DEFINE: %{check} = 2>&1 | FileCheck %t/%{case}.mlir --implicit-check-not=error:
// DEFINE: %{compile} = not tilework-compile %t/%{case}.mlir %{flags} %{check}
// DEFINE: %{run} = not tilework-run %t/%{case}.mlir %{flags} %{check}

// REDEFINE: %{case} = rotate
// RUN: %{compile}
// RUN: %if amd %{ not tilework-compile %t/%{case}.mlir --target=gfx950 %{check} %}
//--- rotate.mlir
tw.kernel @k(%A: memref<?xf32>, %Y: memref<f32>) {
  %i = gpu.thread_id x
  %x = memref.load %A[%i] : memref<?xf32>
  // CHECK: rotate.mlir:[[#@LINE+1]]:{{[0-9]+}}: error: 'gpu.rotate' op of 'f32' has no lowering on {{NVIDIA|AMD}} GPUs; use gpu.shuffle
  %y, %valid = gpu.rotate %x, 1, 16 : f32
  memref.store %y, %Y[] : memref<f32>
}

// REDEFINE: %{case} = power
// RUN: %{compile}
//--- power.mlir
tw.kernel @k(%n: index, %Y: memref<index>) {
  %i = gpu.thread_id x
  // CHECK: power.mlir:[[#@LINE+1]]:{{[0-9]+}}: error: 'math.ipowi' op has no lowering for these types on a GPU; cast its operands
  %y = math.ipowi %i, %n : index
  memref.store %y, %Y[] : memref<index>
}

// REDEFINE: %{case} = rounding
// RUN: %{compile}
//--- rounding.mlir
tw.kernel @k(%n: i32, %Y: memref<f32>) {
  %d = arith.uitofp %n : i32 to f64
  // CHECK: rounding.mlir:[[#@LINE+1]]:{{[0-9]+}}: error: 'arith.truncf' op cannot round toward_zero on a GPU; leave out the mode
  %y = arith.truncf %d toward_zero : f64 to f32
  memref.store %y, %Y[] : memref<f32>
}

// REDEFINE: %{case} = format
// RUN: %{compile}
//--- format.mlir
tw.kernel @k(%A: memref<?xf32>, %Y: memref<f8E8M0FNU>) {
  %i = gpu.thread_id x
  %x = memref.load %A[%i] : memref<?xf32>
  // CHECK: format.mlir:[[#@LINE+1]]:{{[0-9]+}}: error: 'arith.truncf' op cannot compute with 'f8E8M0FNU' on a GPU; use f32
  %y = arith.truncf %x : f32 to f8E8M0FNU
  memref.store %y, %Y[] : memref<f8E8M0FNU>
}

// REDEFINE: %{case} = reduction
// RUN: %{compile}
//--- reduction.mlir
tw.kernel @k(%n: i32, %Y: memref<f8E5M2>) {
  %bits = arith.trunci %n : i32 to i8
  %s = arith.bitcast %bits : i8 to f8E5M2
  %e = vector.broadcast %s : f8E5M2 to vector<4xf8E5M2>
  // CHECK: reduction.mlir:[[#@LINE+1]]:{{[0-9]+}}: error: 'vector.reduction' op of 'f8E5M2' has no lowering on
  %y = vector.reduction <add>, %e : vector<4xf8E5M2> into f8E5M2
  memref.store %y, %Y[] : memref<f8E5M2>
}

// REDEFINE: %{case} = copy
// RUN: %{compile}
//--- copy.mlir
tw.kernel @k(%A: memref<?xf32>, %S: memref<?xf32, strided<[2]>>) {
  // CHECK: copy.mlir:[[#@LINE+1]]:{{[0-9]+}}: error: 'memref.copy' op of {{.*}} has no lowering on NVIDIA GPUs; use memref.load
  memref.copy %S, %A : memref<?xf32, strided<[2]>> to memref<?xf32>
}

// REDEFINE: %{case} = print-kind
// RUN: %{compile}
//--- print-kind.mlir
tw.kernel @k(%A: memref<?xf32>) {
  %i = gpu.thread_id x
  %x = memref.load %A[%i] : memref<?xf32>
  // CHECK: print-kind.mlir:[[#@LINE+1]]:{{[0-9]+}}: error: 'gpu.printf' op cannot print 'f32' with '%d'; use
  gpu.printf "%d", %x : f32
}

// REDEFINE: %{case} = print-count
// RUN: %{compile}
//--- print-count.mlir
tw.kernel @k(%A: memref<?xf32>) {
  %i = gpu.thread_id x
  %x = memref.load %A[%i] : memref<?xf32>
  // CHECK: print-count.mlir:[[#@LINE+1]]:{{[0-9]+}}: error: 'gpu.printf' op has no value for '%d'; pass one
  gpu.printf "%f %d", %x : f32
}

// REDEFINE: %{case} = print-conversion
// RUN: %{compile}
//--- print-conversion.mlir
tw.kernel @k() {
  %i = gpu.thread_id x
  // CHECK: print-conversion.mlir:[[#@LINE+1]]:{{[0-9]+}}: error: 'gpu.printf' op has the conversion '%n', which a GPU lacks
  gpu.printf "%n", %i : index
}

// REDEFINE: %{case} = host
// RUN: %{run}
//--- host.mlir
func.func @main() {
  // CHECK: host.mlir:[[#@LINE+1]]:8: error: 'gpu.alloc' op of 'memref<4xf32>' has no lowering in host code; pass host memrefs
  %m = gpu.alloc () : memref<4xf32>
  %first = arith.constant 0 : index
  %value = memref.load %m[%first] : memref<4xf32>
  vector.print %value : f32
  return
}

// REDEFINE: %{case} = masked
// RUN: %{run}
//--- masked.mlir
tw.kernel @k() {
  %i = gpu.thread_id x
  %array = memref.alloca() : memref<4xindex>
  %bit = arith.index_cast %i : index to i1
  %mask = vector.broadcast %bit : i1 to vector<4xi1>
  %values = vector.broadcast %i : index to vector<4xindex>
  // CHECK: masked.mlir:[[#@LINE+1]]:3: error: 'vector.compressstore' op is not supported by the emulator
  vector.compressstore %array[%i], %mask, %values : memref<4xindex>, vector<4xi1>, vector<4xindex>
  %value = memref.load %array[%i] : memref<4xindex>
  gpu.printf "%d", %value : index
}

// REDEFINE: %{case} = setmaxnreg
// REDEFINE: %{flags} = --target=sm_120
// RUN: %{compile}
// RUN: %{run}
//--- setmaxnreg.mlir
tw.kernel @k() attributes {threads = 128 : i32} {
  // CHECK: setmaxnreg.mlir:[[#@LINE+1]]:3: error: 'nvvm.setmaxregister' op needs setmaxnreg, which sm_120 lacks; remove it
  nvvm.setmaxregister decrease 40
}

// REDEFINE: %{case} = tcgen05
// REDEFINE: %{flags} = --target=sm_90a
// RUN: %{compile}
// RUN: %{run}
//--- tcgen05.mlir
tw.kernel @k() attributes {threads = 128 : i32} {
  // CHECK: tcgen05.mlir:[[#@LINE+1]]:3: error: 'nvvm.tcgen05.wait' op needs the instructions of sm_100a, which sm_90a lacks
  nvvm.tcgen05.wait #nvvm.tcgen05_wait<load>
}

// RUN: tilework-opt %s --split-input-file --verify-diagnostics --tw-from-upstream \
// RUN:   | FileCheck %s --implicit-check-not=memref.alloc --implicit-check-not=memref.dealloc

// An iteration frees the buffer of the one before, but not the argument.
// CHECK-LABEL: func @carried(
// CHECK:         %[[LAST:.*]]:2 = scf.for {{.*}} iter_args(%[[OLD:.*]] = %arg0, %[[OWNS:.*]] = %false)
// CHECK:           %[[NEW:.*]] = gpu.alloc
// CHECK:           tw.launch
// CHECK:           scf.if
// CHECK-NEXT:        gpu.dealloc
// CHECK:           scf.yield %[[NEW]],
// CHECK:         tw.launch
// CHECK:         scf.if %[[LAST]]#1
// CHECK-NEXT:      gpu.dealloc
!line = memref<?xf32>
func.func @carried(%x: !line, %size: index, %count: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = scf.for %i = %c0 to %count step %c1 iter_args(%old = %x) -> !line {
    %new = memref.alloc(%size) : !line
    linalg.negf ins(%old : !line) outs(%new : !line)
    scf.yield %new : !line
  }
  memref.copy %last, %x : !line to !line
  return
}

// -----

// The host reads one buffer. The other may be freed by the same op, so it lies there too.
// CHECK-LABEL: func @mixed(
// CHECK-COUNT-2: memref.alloc
// CHECK:         memref.dealloc
!line = memref<?xf32>
func.func @mixed(%x: !line, %size: index, %fewer: index, %choice: i1) {
  %either = scf.if %choice -> !line {
    %less = arith.subi %size, %fewer : index
    %read = memref.alloc(%less) : !line
    memref.copy %x, %read : !line to !line
    // expected-remark @below {{this access stays on the host, so its array cannot stay on the GPU}}
    %element = memref.load %read[%fewer] : !line
    vector.print %element : f32
    scf.yield %read : !line
  } else {
    %twice = arith.addi %size, %size : index
    %unread = memref.alloc(%twice) : !line
    scf.yield %unread : !line
  }
  memref.copy %either, %x : !line to !line
  return
}

// -----

// CHECK-LABEL: func private @new(
// CHECK:         gpu.alloc
// CHECK-LABEL: func @jumps(
// CHECK:         gpu.alloc
!line = memref<8xf32>
func.func private @new() -> !line attributes {no_inline} {
  // expected-remark @below {{no op frees this buffer: its function returns a buffer, or gets one from a call}}
  %new = memref.alloc() : !line
  return %new : !line
}
func.func @returned(%x: !line) {
  %new = call @new() : () -> !line
  memref.copy %x, %new : !line to !line
  return
}
func.func @viewed(%x: !line, %size: index, %choice: i1) {
  %either = scf.if %choice -> !line {
    %twice = arith.addi %size, %size : index
    // expected-remark @below {{no op frees this buffer: its function has a memref.view}}
    %bytes = memref.alloc(%twice) : memref<?xi8>
    %view = memref.view %bytes[%size][] : memref<?xi8> to !line
    scf.yield %view : !line
  } else {
    scf.yield %x : !line
  }
  memref.copy %either, %x : !line to !line
  return
}
func.func @jumps(%x: !line, %again: i1) {
  cf.br ^loop(%x : !line)
^loop(%old: !line):
  // expected-remark @below {{no op frees this buffer: upstream's deallocation refuses its function: Only structured}}
  %new = memref.alloc() : !line
  linalg.negf ins(%old : !line) outs(%new : !line)
  cf.cond_br %again, ^loop(%new : !line), ^end
^end:
  return
}

// -----

// The callee may keep it, or free it.
// CHECK-LABEL: func @given_away(
// CHECK:         memref.alloc
func.func private @take(memref<8xf32>)
func.func @given_away(%x: memref<8xf32>) {
  %copy = memref.alloc() : memref<8xf32>
  memref.copy %x, %copy : memref<8xf32> to memref<8xf32>
  call @take(%copy) : (memref<8xf32>) -> ()
  return
}

// -----

// Single elements do not pass through the host.
// CHECK-LABEL: func @elements(
// CHECK-SAME:    memref<4xi8> {tw.unsigned}, %{{.*}}: memref<4xi8> {bufferize.result, tw.unsigned})
// CHECK-NOT:     memref.load
// CHECK-NOT:     memref.store
func.func @elements(%x: tensor<4xui8>) -> tensor<4xui8> {
  %c1 = arith.constant 1 : index
  %first = tensor.extract %x[%c1] : tensor<4xui8>
  %signless = builtin.unrealized_conversion_cast %first : ui8 to i8
  %twice = arith.addi %signless, %signless : i8
  %unsigned = builtin.unrealized_conversion_cast %twice : i8 to ui8
  %y = tensor.insert %unsigned into %x[%c1] : tensor<4xui8>
  return %y : tensor<4xui8>
}

// -----

// The same op may free a buffer of the host's.
// CHECK-LABEL: func @foreign(
// CHECK:         memref.alloc
// CHECK:         memref.dealloc
func.func private @make() -> memref<8xf32>
func.func @foreign(%x: memref<8xf32>, %choice: i1) {
  %own = memref.alloc() : memref<8xf32>
  %other = call @make() : () -> memref<8xf32>
  %either = arith.select %choice, %own, %other : memref<8xf32>
  memref.copy %x, %either : memref<8xf32> to memref<8xf32>
  memref.dealloc %either : memref<8xf32>
  return
}

// -----

// A loop that stays on the host keeps its own temporary.
// CHECK-LABEL: func @printing(
// CHECK:         scf.for
// CHECK:           gpu.alloc {{.*}} memref<8xf32>
func.func @printing(%x: memref<8xf32>) {
  // expected-remark @below {{this loop stays on the host: a kernel cannot run 'vector.print'}}
  scf.forall (%i) in (2) {
    %own = memref.alloc() : memref<8xf32>
    memref.copy %x, %own : memref<8xf32> to memref<8xf32>
    vector.print %i : index
    memref.copy %own, %x : memref<8xf32> to memref<8xf32>
  }
  return
}

// -----

// CHECK-COUNT-1: tw.kernel
// CHECK-NOT:     tw.kernel
// CHECK-LABEL:   func @one_kernel(
func.func @one_kernel(%a: f32, %b: f32, %c: f32) -> tensor<3xf32> {
  %all = tensor.from_elements %a, %b, %c : tensor<3xf32>
  return %all : tensor<3xf32>
}

// RUN: tilework-opt %s --split-input-file --verify-diagnostics --convert-tw-schedule-to-scf

func.func @schedule(%n: i32) {
  // expected-error @below {{has 'steps', which only a space whose steps share sums takes}}
  %schedule = tw.schedule #tw.scheduler<steps = ascending>
      over matmul(%n, %n, %n) tile [8, 8, 8]
  return
}

// -----

func.func @schedule(%n: i32) {
  // expected-error @below {{needs 2 tile sizes, for keys and queries, but has 3}}
  %schedule = tw.schedule #tw.scheduler<>
      over attention_backward(%n, %n, %n, %n, %n) tile [8, 8, 8]
  return
}

// -----

func.func @schedule(%n: i32) {
  // expected-error @below {{cannot use the order #tw.flipped; use swizzle_n}}
  %schedule = tw.schedule #tw.scheduler<order = flipped>
      over attention_backward(%n, %n, %n, %n, %n) tile [128, 64]
  return
}

// -----

func.func @schedule(%n: i32) {
  // expected-error @below {{takes no cluster, pair or swap}}
  %schedule = tw.schedule #tw.scheduler<cluster = [2, 1]>
      over attention_backward(%n, %n, %n, %n, %n) tile [128, 64]
  return
}

// -----

func.func @step(%n: i32, %counters: memref<?xi32>) {
  %schedule = tw.schedule #tw.scheduler<reduction = ordered>
      over attention_backward(%n, %n, %n, %n, %n) tile [128, 64] counters %counters
  %work = tw.work.first %schedule
  // expected-error @below {{needs a scheduler that orders the steps}}
  %steps = tw.work.steps %work
  return
}

// -----

func.func @step(%n: i32, %counters: memref<?xi32>) {
  // expected-error @below {{cannot use #tw.last_arriver; use reduction = ordered or atomic}}
  %schedule = tw.schedule #tw.scheduler<steps = ascending>
      over attention_backward(%n, %n, %n, %n, %n) tile [128, 64] counters %counters
  return
}

// -----

func.func @copy(%n: i32, %tile: !tw.shared<[8, 32], i8>, %array: memref<?x?xi8>) {
  // expected-error @below {{needs elements of 16 or 32 bits, but has 'i8'}}
  tw.shared.copy %tile, %array[%n, %n] : !tw.shared<[8, 32], i8>, memref<?x?xi8>
  return
}

// -----

func.func @copy(%n: i32, %tile: !tw.shared<[32, 32], f32, column>, %array: memref<?x?xf32>) {
  // expected-error @below {{contiguous along the same dimension as its tile}}
  tw.shared.copy %tile, %array[%n, %n] : !tw.shared<[32, 32], f32, column>, memref<?x?xf32>
  return
}

// -----

func.func @copy(%n: i32, %tile: !tw.shared<[32, 32], f32, column>, %array: memref<?x?xf32, strided<[1, ?]>>) {
  // expected-error @below {{with 'until' needs a row-major memref}}
  tw.shared.copy %tile, %array[%n, %n] until %n : !tw.shared<[32, 32], f32, column>, memref<?x?xf32, strided<[1, ?]>>
  return
}

// -----

func.func @copy(%n: i32, %tile: !tw.shared<[32], f32>, %array: memref<?x?xf32>) {
  // expected-error @below {{matrix}}
  tw.shared.copy %tile, %array[%n, %n] : !tw.shared<[32], f32>, memref<?x?xf32>
  return
}

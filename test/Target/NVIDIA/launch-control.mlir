// RUN: split-file --leading-lines %s %t
// DEFINE: %{lower} = tilework-opt --convert-tw-schedule-to-scf --convert-tw-to-nvvm=chip=sm_100a
// DEFINE: %{clustered} = -Dscheduler='dispatch = cluster_launch_control, cluster = [2, 1]'
// RUN: tilework-opt %t/kernel.mlir --convert-tw-schedule-to-scf --verify-roundtrip \
// RUN:   | FileCheck %s --check-prefix=SCF --implicit-check-not=tw.workspace
// RUN: %{lower} %t/kernel.mlir | FileCheck %s --check-prefix=ALONE --implicit-check-not=nvvm.cluster.
// RUN: %{lower} %t/kernel.mlir %{clustered} | FileCheck %s --check-prefix=CLUSTER

// SCF: %[[STATE:.*]] = memref.alloca() : memref<2xvector<4xi32>, #gpu.address_space<workgroup>>
// SCF: scf.while
// SCF: %x = tw.cluster.cancel %[[STATE]] ctas 1 : memref<2xvector<4xi32>

// ALONE:      nvvm.mbarrier.init
// ALONE-NEXT: nvvm.fence.mbarrier.init
// ALONE:      gpu.barrier
// ALONE:      nvvm.mbarrier.arrive.expect_tx
// ALONE:      nvvm.clusterlaunchcontrol.try.cancel %
// ALONE:      twnv.poll
// ALONE:      %[[ANSWER:.*]] = llvm.load {{.*}} -> i128
// ALONE-NEXT: nvvm.fence.proxy
// ALONE-NEXT: %[[CANCELED:.*]] = nvvm.clusterlaunchcontrol.query.cancel query = is_canceled, %[[ANSWER]]
// ALONE:      scf.if %[[CANCELED]]
// ALONE-NEXT: query = get_first_cta_id_x, %[[ANSWER]]

// CLUSTER: nvvm.cluster.wait
// CLUSTER: nvvm.mbarrier.arrive.expect_tx
// CLUSTER: nvvm.mbarrier.arrive {{.*}} : !llvm.ptr<7>
// CLUSTER: scf.if
// CLUSTER: twnv.poll
// CLUSTER: nvvm.clusterlaunchcontrol.try.cancel multicast,
// CLUSTER: twnv.poll

// RUN: not tilework-opt %t/kernel.mlir --tw-check-target=chip=sm_90a 2>&1 | FileCheck %s --check-prefix=HOPPER
// RUN: not tilework-opt %t/kernel.mlir --tw-check-target=chip=sm_120 %{clustered} 2>&1 \
// RUN:   | FileCheck %s --check-prefix=MULTICAST
// HOPPER: 'tw.schedule' op needs cluster launch control, which sm_90a lacks; use dispatch = queue
// MULTICAST: 'tw.schedule' op needs multicast to cancel a cluster, which sm_120 lacks

// RUN: %{lower} %t/invalid.mlir --split-input-file --verify-diagnostics

// The emulator refuses what PTX leaves undefined.
// RUN: not tilework-run %t/again.mlir --target=sm_100a 2>&1 | FileCheck %s --check-prefix=AGAIN
// RUN: %{lower} %t/again.mlir | sed 's/scf.if %%[0-9]* -> (i32)/scf.execute_region -> i32/; /} else {/,+1d' \
// RUN:   | not tilework-run --target=sm_100a 2>&1 | FileCheck %s --check-prefix=FAILED
// RUN: %{lower} %t/again.mlir | grep -v twnv.poll | not tilework-run --target=sm_100a 2>&1 \
// RUN:   | FileCheck %s --check-prefix=EARLY
// AGAIN: tries to cancel a cluster after its CTA has seen a failure
// FAILED: asks for the first CTA of a cancellation that has failed
// EARLY: query_cancel needs the answer of a try_cancel

//--- kernel.mlir
#scheduler = #tw.param<"scheduler", #tw.scheduler<dispatch = cluster_launch_control>>
tw.kernel @k(%s: i32) {
  %schedule = tw.schedule #scheduler over matmul(%s, %s, %s) tile [8, 8, 8]
  tw.for_each_work %work in %schedule {
    %m, %n = tw.work.origin %work
    gpu.printf "%d\n", %m : i32
  }
}

//--- again.mlir
!state = memref<2xvector<4xi32>, #gpu.address_space<workgroup>>
tw.kernel @k() {
  %state = memref.alloca() : !state
  %first = tw.cluster.cancel %state ctas 1 : !state
  %second = tw.cluster.cancel %state ctas 1 : !state
  gpu.printf "%d %d\n", %first, %second : i32, i32
}

//--- invalid.mlir
func.func @waits(%s: i32) {
  // expected-error @below {{makes an item wait for another, but under #tw.cluster_launch_control that one may not have started}}
  tw.schedule #tw.scheduler<dispatch = cluster_launch_control, split = split_k<2>, reduction = ordered> over matmul(%s, %s, %s) tile [8, 8, 8]
  return
}

// -----

func.func @takes_turns(%s: i32) {
  // expected-error @below {{that one may not have started; use dispatch = queue}}
  tw.schedule #tw.scheduler<dispatch = cluster_launch_control, steps = descending, reduction = ordered> over attention_backward(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @counts_on_the_device(%s: i32) {
  // expected-error @below {{with split_kv counts its items on the device, so it needs dispatch = queue or persistent}}
  tw.schedule #tw.scheduler<dispatch = cluster_launch_control, split = split_kv> over serving(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @private_state(%state: memref<2xvector<4xi32>>) {
  // expected-error @below {{needs a state of two vectors in the workgroup address space}}
  tw.cluster.cancel %state ctas 1 : memref<2xvector<4xi32>>
  return
}

// -----

!state = memref<2xvector<4xi32>, #gpu.address_space<workgroup>>
func.func @outside_a_kernel(%state: !state) {
  // expected-error @below {{needs a state that a kernel allocates at its top level}}
  tw.cluster.cancel %state ctas 1 : !state
  return
}

// -----

!state = memref<2xvector<4xi32>, #gpu.address_space<workgroup>>
tw.kernel @two_sizes() {
  %state = memref.alloca() : !state
  tw.cluster.cancel %state ctas 1 : !state
  // expected-error @below {{is for clusters of 2 CTAs, but another op with its state is for 1}}
  tw.cluster.cancel %state ctas 2 : !state
}

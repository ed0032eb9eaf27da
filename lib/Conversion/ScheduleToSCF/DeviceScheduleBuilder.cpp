//===- DeviceScheduleBuilder.cpp - Schedules in device code ---------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// One thread draws each ticket of a queue. How the others get it depends on
// where the schedule stands, and so does the source of its grid and workspace.
//
//===----------------------------------------------------------------------===//

#include "DeviceScheduleBuilder.h"

#include "Dialect/TW/Analysis/Sources.h"
#include "SharedWord.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
/// A schedule through which a single thread steps, or all threads of a CTA.
class CtaScheduleBuilder : public ScheduleBuilder {
public:
  using ScheduleBuilder::ScheduleBuilder;

protected:
  void onOneThread(function_ref<void()> emit) override {
    ifThen(getSchedule().getOneThread() ? i1(true)
                                        : getLinearThreadIndex() == 0,
           emit);
  }

  Int fromOneThread(function_ref<Int()> emit) override {
    if (getSchedule().getOneThread())
      return emit();
    if (!sharedTicket)
      sharedTicket = hoist(
          [&] { return wrap(allocateSharedWords(getOpBuilder(), getLoc())); });
    Value first = i32(0).toIndex();
    onOneThread([&] { create<memref::StoreOp>(emit(), sharedTicket, first); });
    create<gpu::BarrierOp>();
    Int ticket = wrap(create<memref::LoadOp>(sharedTicket, first));
    create<gpu::BarrierOp>();
    return ticket;
  }

  Int emitCancel() override {
    if (!cancelState)
      cancelState =
          allocateShared(getOpBuilder(), getLoc(),
                         ClusterCancelOp::getStateType(getLoc().getContext()));
    // Outside a GPU function there is nothing to cancel.
    if (!cancelState)
      return ScheduleBuilder::emitCancel();
    return wrap(create<ClusterCancelOp>(
        cancelState, getScheduler().getWorkerShape().size()));
  }

private:
  Value sharedTicket, cancelState;
};

/// The schedule of a `tw.kernel`, which also plans the kernel's launch.
class KernelScheduleBuilder : public CtaScheduleBuilder {
public:
  /// `roles` are those that step through a queue. The first draws for all.
  KernelScheduleBuilder(OpBuilder &builder, ScheduleOp schedule,
                        ArrayRef<RoleOp> roles)
      : CtaScheduleBuilder(builder, schedule),
        leader(roles.empty() ? RoleOp() : roles.front()),
        hasFollowers(!llvm::all_equal(roles)), counters(schedule.getCounters()),
        partials(schedule.getPartials()) {}

  void emitLaunch(bool lacksWorkspace) {
    setInsertionPointToHoist();
    LaunchGrid grid = emitGrid(invariant(create<MaxCtasOp>()));
    bool reduces =
        getReductionGroups() > 0 || getScheduler().getSteps() ||
        contains<LockWaitEqOp, LockWaitLtOp>(getSchedule()->getParentOp());
    create<GridOp>(grid.x, grid.y, grid.cluster,
                   reduces && getScheduler().isCooperative());
    gridWidth = grid.x;
    if (!lacksWorkspace)
      return;
    WorkspaceSize size = emitWorkspaceSize(grid.workers, getReductionGroups(),
                                           getNumAccumulators());
    auto workspace = create<WorkspaceOp>(size.counters, size.partials);
    counters = counters ? counters : workspace.getCounters();
    partials = partials ? partials : workspace.getPartials();
  }

  void emitLaunchOfOneCta() {
    setInsertionPointToHoist();
    create<GridOp>(i32(1), i32(1), ArrayRef<int64_t>{1, 1});
  }

private:
  Value allocatePlan(int64_t words) override {
    return allocateSharedWords(getOpBuilder(), getLoc(), words);
  }

  void forEach(Int count, function_ref<void(Int)> emit) override {
    auto narrow = [&](Value index) { return wrap(index).to(count.getType()); };
    Int threads = narrow(create<gpu::BlockDimOp>(gpu::Dimension::x));
    whileLoop(
        narrow(create<gpu::ThreadIdOp>(gpu::Dimension::x)),
        [&](ArrayRef<Int> index) { return index[0] < count; },
        [&](ArrayRef<Int> index) {
          emit(index[0]);
          return SmallVector<Int>{index[0] + threads};
        });
    create<gpu::BarrierOp>();
  }

  Value getCounters() override { return counters; }
  Value getPartials() override { return partials; }
  Int emitGridWidth() override { return gridWidth; }
  Int emitDefaultPartitions() override { return wrap(create<PartitionsOp>()); }
  void expect(Int condition, StringRef rule) override {
    create<ExpectOp>(condition, rule);
  }

  void emitCheck(Int condition, StringRef rule, StringRef detail,
                 ValueRange values) override {
    if (isInvariant(condition))
      emitRequire(condition, rule, detail, values);
    else
      ScheduleBuilder::emitCheck(condition, rule, detail, values);
  }

  bool isInLeader() {
    return leader->isAncestor(getOpBuilder().getBlock()->getParentOp());
  }

  void onOneThread(function_ref<void()> emit) override {
    if (!leader)
      CtaScheduleBuilder::onOneThread(emit);
    else if (isInLeader())
      ifThen(wrap(create<RoleThreadOp>()) == 0, emit);
  }

  Int fromOneThread(function_ref<Int()> emit) override {
    if (!leader)
      return CtaScheduleBuilder::fromOneThread(emit);
    Int own = ifThenElse(
        wrap(create<RoleThreadOp>()) == 0,
        [&] { return SmallVector<Int>{emit()}; }, i32(0))[0];
    return wrap(
        create<gpu::ShuffleOp>(own, /*offset=*/0, kLanes, gpu::ShuffleMode::IDX)
            .getShuffleResult());
  }

  /// The leader sends whole items, as decoding one can take a microsecond in
  /// which a role that multiplies would leave the tensor cores idle.
  WorkItem drawItem(function_ref<WorkItem()> find) override {
    if (!leader)
      return find();
    Type word = getOpBuilder().getI32Type();
    auto used = static_cast<int64_t>(getOwnField(getFacts().fields.size()));
    auto message = VectorType::get(used, word);
    // With two slots the leader can work one item ahead of the others.
    if (!items)
      items = hoist([&] {
        return wrap(create<RingOp>(getOpBuilder().getType<RingType>(
                                       2, ArrayRef<SharedType>(), message),
                                   /*cluster=*/nullptr));
      });

    SmallVector<Int> fields(WorkItem(*this).getFields());
    if (isInLeader()) {
      // A whole warp decodes, which lets it use its uniform registers.
      SmallVector<Int> found = ifThenElse(
          leader.getTotalWarps() == 1 ? i1(true)
                                      : wrap(create<RoleThreadOp>()) < kLanes,
          [&] { return llvm::to_vector(find().getFields()); }, fields);
      SmallVector<Value> words =
          llvm::map_to_vector(ArrayRef(found).take_front(used),
                              [&](Int field) { return Value(field.to(word)); });
      create<RingSendOp>(items, create<vector::FromElementsOp>(message, words));
      if (leader.getTotalWarps() == 1 && hasFollowers)
        return WorkItem(found);
    }
    auto words =
        create<vector::ToElementsOp>(create<RingReceiveOp>(message, items));
    for (auto [field, value] : llvm::zip(fields, words.getElements()))
      field = wrap(value).to(field.getType());
    return WorkItem(fields);
  }

  static constexpr int32_t kLanes = 32;

  RoleOp leader;
  bool hasFollowers;
  Value counters, partials, items;
  Int gridWidth;
};
} // namespace

/// Returns the roles that step through a queue. The first draws the tickets.
static FailureOr<SmallVector<RoleOp>>
findDrawingRoles(ScheduleOp schedule, ArrayRef<Operation *> steps) {
  auto kernel = cast<KernelOp>(schedule->getParentOp());
  SmallVector<RoleOp> roles;
  if (!schedule.getScheduler().drawsTickets() || schedule.getOneThread() ||
      kernel.getOps<RoleOp>().empty())
    return roles;
  for (Operation *step : steps)
    if (!roles.emplace_back(step->getParentOfType<RoleOp>()))
      return step->emitOpError("draws from a queue, so in a kernel with roles "
                               "it must be inside one");
  if (!roles.empty())
    std::swap(*llvm::find(roles, findLeader(schedule)), roles.front());
  return roles;
}

static void setShape(ScheduleBuilder &builder, ReductionShape reduction) {
  builder.setReductionGroups(reduction.groups);
  builder.setNumAccumulators(reduction.accumulators);
  builder.setPartialSize(reduction.partialSize);
}

std::unique_ptr<ScheduleBuilder>
tw::createDeviceScheduleBuilder(OpBuilder &builder, ScheduleOp schedule,
                                ArrayRef<Operation *> users,
                                ReductionShape reduction) {
  SchedulerAttr scheduler = schedule.getScheduler();
  SmallVector<Operation *> steps =
      llvm::filter_to_vector(users, llvm::IsaPred<WorkFirstOp, WorkNextOp>);
  llvm::erase_if(steps, isPeek);
  bool draws = !steps.empty() && scheduler.drawsTickets();
  bool reduces = reduction.groups > 0 && scheduler.reducesInWorkspace();
  bool takesTurns = llvm::any_of(users, llvm::IsaPred<TurnOp>);
  bool counts = draws && scheduler.drawsFromCounter();
  bool lacksCounters =
      (counts || reduces || takesTurns) && !schedule.getCounters();
  bool lacksWorkspace = lacksCounters || (reduces && !schedule.getPartials());

  if (isa<KernelOp>(schedule->getParentOp())) {
    FailureOr<SmallVector<RoleOp>> roles = findDrawingRoles(schedule, steps);
    if (failed(roles))
      return nullptr;
    auto result =
        std::make_unique<KernelScheduleBuilder>(builder, schedule, *roles);
    setShape(*result, reduction);
    const auto *plan = llvm::find_if(users, llvm::IsaPred<SchedulePlanOp>);
    if (plan == users.end()) {
      result->emitLaunch(lacksWorkspace);
    } else if (users.size() == 1) {
      result->emitLaunchOfOneCta();
    } else {
      (*plan)->emitOpError("must be the only use of its schedule in a kernel; "
                           "a kernel that steps plans for itself");
      return nullptr;
    }
    return result;
  }

  if (lacksWorkspace) {
    schedule.emitOpError() << "needs '"
                           << (lacksCounters ? "counters" : "partials")
                           << "' for its "
                           << (counts && lacksCounters ? "queue" : "reduction")
                           << "; tw.schedule.workspace gives the size";
    return nullptr;
  }
  if (draws && !schedule.getOneThread() &&
      !schedule->getParentOfType<gpu::GPUFuncOp>() &&
      !schedule->getParentOfType<gpu::LaunchOp>()) {
    schedule.emitOpError(
        "hands tickets to a whole CTA, which needs a GPU function around it; "
        "inline this function, or add 'one_thread'");
    return nullptr;
  }
  auto result = std::make_unique<CtaScheduleBuilder>(builder, schedule);
  setShape(*result, reduction);
  return result;
}

//===- Group.cpp - The linalg ops of one kernel ---------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Group.h"

#include "Conversion/Utils/HostCode.h"
#include "Dialect/TW/Analysis/Sources.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

bool frontend::isStrided(const Access &access, const Axis &axis) {
  auto has = [&](int loop) { return access.has(loop); };
  if (!llvm::all_of(axis, has))
    return llvm::none_of(axis, has);
  MemRefType type = access.getType();
  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  auto findDim = [&](int loop) {
    return llvm::find(access.loops, loop) - access.loops.begin();
  };
  for (size_t next = 1; next < axis.size(); ++next) {
    int64_t outer = findDim(axis[next - 1]), inner = findDim(axis[next]);
    bool follows = type.getLayout().isIdentity() && outer < inner &&
                   llvm::all_of(
                       type.getShape().slice(outer + 1, inner - outer - 1),
                       [](int64_t size) { return size == 1; });
    bool matches = ShapedType::isStatic(strides[inner]) &&
                   !type.isDynamicDim(inner) &&
                   strides[outer] == strides[inner] * type.getDimSize(inner);
    if (!follows && !matches)
      return false;
  }
  return true;
}

LoopList frontend::sortByStride(const Access &access) {
  SmallVector<int64_t> strides = access.getType().getStridesAndOffset().first;
  auto dims = llvm::to_vector(llvm::seq(strides.size()));
  // As an unsigned number, a dynamic stride is larger than any other.
  llvm::sort(dims, [&](size_t lhs, size_t rhs) {
    return std::pair(static_cast<uint64_t>(strides[lhs]), rhs) >
           std::pair(static_cast<uint64_t>(strides[rhs]), lhs);
  });
  LoopList loops;
  for (size_t dim : dims)
    if (access.loops[dim] != kNoLoop)
      loops.push_back(access.loops[dim]);
  return loops;
}

namespace {
enum class Sharing : uint8_t {
  /// It may be any array, such as one that a loop carries.
  Unknown,
  /// A global, or an argument, which may overlap another of those.
  External,
  Exclusive
};
} // namespace

static Sharing findSharing(Value base) {
  if (Operation *op = base.getDefiningOp()) {
    if (hasSingleEffect<MemoryEffects::Allocate>(op, base))
      return Sharing::Exclusive;
    return isa<memref::GetGlobalOp>(op) ? Sharing::External : Sharing::Unknown;
  }
  auto argument = cast<BlockArgument>(base);
  auto function =
      dyn_cast<FunctionOpInterface>(argument.getOwner()->getParentOp());
  if (!function || !argument.getOwner()->isEntryBlock())
    return Sharing::Unknown;
  unsigned index = argument.getArgNumber();
  return function.getArgAttr(index, kResultAttrName) ||
                 function.getArgAttr(index, "llvm.noalias")
             ? Sharing::Exclusive
             : Sharing::External;
}

bool frontend::mayOverlap(Value lhs, Value rhs) {
  lhs = findViewedArray(lhs);
  rhs = findViewedArray(rhs);
  auto [least, most] = std::minmax({findSharing(lhs), findSharing(rhs)});
  return lhs == rhs || least == Sharing::Unknown || most != Sharing::Exclusive;
}

/// Returns true for an op whose only effect is that the call may fail.
static bool isCheck(Operation *op) { return isa<cf::AssertOp, RequireOp>(op); }

static bool mayWrite(Operation *op, Value memref) {
  if (isCheck(op))
    return false;
  auto effects = getEffectsRecursively(op);
  return !effects ||
         llvm::any_of(*effects, [&](MemoryEffects::EffectInstance &effect) {
           return isa<MemoryEffects::Write, MemoryEffects::Free>(
                      effect.getEffect()) &&
                  (!effect.getValue() || mayOverlap(effect.getValue(), memref));
         });
}

bool frontend::mayBeWrittenBetween(Value memref, Operation *first,
                                   Operation *last) {
  return std::any_of(std::next(first->getIterator()),
                     std::next(last->getIterator()),
                     [&](Operation &op) { return mayWrite(&op, memref); });
}

//===----------------------------------------------------------------------===//
// Queries
//===----------------------------------------------------------------------===//

SmallVector<const Member *> Group::getMembers(Member::Kind kind) const {
  SmallVector<const Member *> found;
  for (const Member &member : members)
    if (member.kind == kind)
      found.push_back(&member);
  return found;
}

Location Group::getLoc() const {
  for (const Member &member : members)
    if (member.kind != Member::Elementwise)
      return member.op.getLoc();
  return members.back().op.getLoc();
}

LoopList Group::getReducedLoops() const {
  for (const Member &member : members)
    if (!member.reduced.empty())
      return member.reduced;
  return {};
}

std::pair<Value, unsigned> Group::findExtent(int loop) const {
  std::pair<Value, unsigned> found;
  for (const Member &member : members)
    for (const Access &access : member.accesses)
      for (auto [dim, own] : llvm::enumerate(access.loops))
        if (own == loop &&
            (!found.first || !access.getType().isDynamicDim(dim)))
          found = {access.memref, dim};
  return found;
}

int64_t Group::getStaticSize(ArrayRef<int> loops) const {
  int64_t product = 1;
  for (int loop : loops) {
    auto [memref, dim] = findExtent(loop);
    int64_t size = cast<MemRefType>(memref.getType()).getDimSize(dim);
    if (ShapedType::isDynamic(size))
      return size;
    product *= size;
  }
  return product;
}

SmallVector<Access> Group::getAccesses() const {
  SmallVector<Access> accesses = loads;
  for (const Store &store : stores)
    accesses.push_back(store.access);
  return accesses;
}

Value Group::resolve(Value value) const {
  while (Value source = forwarded.lookup(value))
    value = source;
  return value;
}

const Access *Group::findLoad(Value value) const {
  auto found = loadOfArgument.find(value);
  return found == loadOfArgument.end() ? nullptr : &loads[found->second];
}

//===----------------------------------------------------------------------===//
// Growing
//===----------------------------------------------------------------------===//

/// Numbers the loops of `own` as `theirs` does, unless that contradicts
/// `numbers`.
static bool unify(const Access &own, const Access &theirs, LoopList &numbers) {
  LoopList result = numbers;
  for (auto [loop, number] : llvm::zip_equal(own.loops, theirs.loops)) {
    if ((loop == kNoLoop) != (number == kNoLoop))
      return false;
    if (loop == kNoLoop || result[loop] == number)
      continue;
    if (result[loop] != kNoLoop || llvm::is_contained(result, number))
      return false;
    result[loop] = number;
  }
  numbers = result;
  return true;
}

LogicalResult Group::prepend(Member member) {
  LoopList numbers(member.loops.size(), kNoLoop);
  bool isTied = members.empty();
  // Outputs come first, as they must agree with their readers.
  for (const Access &own : llvm::reverse(member.accesses))
    for (const Member &other : members)
      for (auto [index, theirs] : llvm::enumerate(other.accesses))
        if (own.memref && own.memref == theirs.memref &&
            (!other.isFactor(index) || member.kind == Member::Contraction))
          isTied |= unify(own, theirs, numbers);
  if (!isTied)
    return failure();
  for (int loop : member.loops) {
    if (loop == kNoLoop || numbers[loop] != kNoLoop)
      continue;
    if (!members.empty() && !llvm::is_contained(member.reduced, loop))
      return failure();
    numbers[loop] = numLoops++;
  }
  member.renumber(numbers);
  members.insert(members.begin(), std::move(member));
  connect();
  return success();
}

bool Group::isReadLater(Value memref) const {
  auto alloc = findViewedArray(memref).getDefiningOp<memref::AllocOp>();
  Operation *last = members.back().op;
  if (!alloc || alloc->getBlock() != last->getBlock())
    return true;
  return llvm::any_of(findAccesses(alloc), [&](OpOperand *use) {
    Operation *user = use->getOwner();
    Operation *place = last->getBlock()->findAncestorOpInBlock(*user);
    // Any other op may have passed the array on.
    return !isa<memref::DeallocOp>(user) &&
           (!isa<linalg::LinalgOp>(user) || !place ||
            last->isBeforeInBlock(place));
  });
}

void Group::connect() {
  loads.clear();
  stores.clear();
  forwarded.clear();
  loadOfArgument.clear();
  auto findStore = [&](const Access &access) {
    return llvm::find_if(
        stores, [&](const Store &store) { return store.access == access; });
  };
  for (const Member &member : members) {
    Block *body = member.op.getBlock();
    for (auto [index, access, argument] :
         llvm::enumerate(member.accesses, body->getArguments())) {
      if (argument.use_empty() || member.isFactor(index))
        continue;
      if (!access.memref) {
        forwarded[argument] = member.op->getOperand(index);
      } else if (Store *store = findStore(access); store != stores.end()) {
        forwarded[argument] = store->value;
      } else {
        if (!llvm::is_contained(loads, access))
          loads.push_back(access);
        loadOfArgument[argument] = llvm::find(loads, access) - loads.begin();
      }
    }
    for (auto [access, value] :
         llvm::zip_equal(llvm::drop_begin(member.accesses, member.numInputs),
                         body->getTerminator()->getOperands())) {
      if (Store *store = findStore(access); store != stores.end())
        store->value = value;
      else
        stores.push_back({access, value});
    }
  }
  llvm::erase_if(stores, [&](const Store &store) {
    return !isReadLater(store.access.memref);
  });
}

/// An op's output overlaps its other operands at most element for element, but
/// two inputs may overlap in any way. Returns true if that settles the order of
/// two accesses in the whole group too.
static bool isSettledByOneOp(ArrayRef<Member> members, const Access &written,
                             const Access &other) {
  auto findUsers = [&](const Access &access) {
    return llvm::filter_to_vector(
        llvm::make_pointer_range(members), [&](const Member *member) {
          return llvm::is_contained(member->accesses, access);
        });
  };
  SmallVector<const Member *> ofWritten = findUsers(written),
                              ofOther = findUsers(other);
  auto writes = [&](const Member *member) {
    return llvm::is_contained(
        llvm::drop_begin(member->accesses, member->numInputs), written);
  };
  if (llvm::equal(ofOther, ArrayRef(ofWritten).take_front()) &&
      writes(ofOther.front()))
    return true;
  return written.memref != other.memref &&
         !std::is_permutation(written.loops.begin(), written.loops.end(),
                              other.loops.begin(), other.loops.end()) &&
         llvm::any_of(ofOther, writes);
}

/// Returns true if an element may pass between ops other than in a register.
bool Group::hasHazard() const {
  for (const Member &writer : members)
    for (const Access &written :
         llvm::drop_begin(writer.accesses, writer.numInputs))
      for (const Member &member : members)
        for (auto [index, other] : llvm::enumerate(member.accesses))
          if (other.memref &&
              (other == written
                   ? member.isFactor(index)
                   : mayOverlap(written.memref, other.memref) &&
                         !isSettledByOneOp(members, written, other)))
            return true;
  return false;
}

/// Two contractions share a kernel as a gate does: with the same A, and
/// matrices of one 16-bit type.
static bool canShareMainloop(const Member &lhs, const Member &rhs) {
  const Access &a = lhs.accesses[0], &b = lhs.accesses[1];
  Type element = a.getType().getElementType();
  return a == rhs.accesses[0] && element.getIntOrFloatBitWidth() == 16 &&
         llvm::all_of(lhs.loops, [&](int loop) {
           return loop == kNoLoop ||
                  (b.has(loop) == rhs.accesses[1].has(loop) &&
                   !(a.has(loop) && b.has(loop) && lhs.accesses[2].has(loop)));
         });
}

bool Group::fitsOneKernel() const {
  SmallVector<const Member *> gemms = getMembers(Member::Contraction),
                              reductions = getMembers(Member::Reduction);
  if (gemms.size() > 2 || (!gemms.empty() && !reductions.empty()) ||
      (gemms.size() == 2 && !canShareMainloop(*gemms[0], *gemms[1])))
    return false;
  // A reduction would be repeated along a loop that it lacks.
  LoopList reduced = getReducedLoops();
  for (const Member *member : llvm::concat<const Member *>(gemms, reductions))
    if (member->loops.size() - llvm::count(member->loops, kNoLoop) !=
            static_cast<size_t>(numLoops) ||
        !std::is_permutation(reduced.begin(), reduced.end(),
                             member->reduced.begin(), member->reduced.end()))
      return false;
  // So would a store.
  for (const Store &store : stores)
    for (int loop : llvm::seq(numLoops))
      if (!store.access.has(loop) && !llvm::is_contained(reduced, loop))
        return false;
  if (gemms.empty())
    return llvm::all_of(getAccesses(), [&](const Access &access) {
      return isStrided(access, reduced);
    });
  // An epilogue has no K.
  return llvm::all_of(getMembers(Member::Elementwise), [&](const Member *op) {
    return llvm::none_of(
        reduced, [&](int loop) { return llvm::is_contained(op->loops, loop); });
  });
}

std::optional<Group> Group::ofOne(linalg::LinalgOp op) {
  std::optional<Member> member = Member::match(op);
  Group group;
  if (!member || failed(group.prepend(*member)) || !group.fitsOneKernel())
    return std::nullopt;
  return group;
}

/// Returns the op before `op` that a linalg op cannot be moved past.
static Operation *findPreviousEffect(Operation *op) {
  do
    op = op->getPrevNode();
  while (op && (isMemoryEffectFree(op) || isCheck(op) ||
                hasSingleEffect<MemoryEffects::Allocate>(op)));
  return op;
}

std::optional<Group> Group::endingWith(linalg::LinalgOp last) {
  // More than these would not fit in the registers, or among the arguments.
  constexpr size_t kMaxMembers = 32, kMaxArrays = 12;
  std::optional<Group> best = ofOne(last);
  if (!best)
    return std::nullopt;
  // A group that does not fit may do so with one more op, such as the reduction
  // whose result it stores.
  Group group = *best;
  while (group.members.size() < kMaxMembers) {
    auto previous = dyn_cast_if_present<linalg::LinalgOp>(
        findPreviousEffect(group.members.front().op));
    std::optional<Member> member =
        previous ? Member::match(previous) : std::nullopt;
    if (!member || failed(group.prepend(*member)) || group.hasHazard())
      break;
    if (group.fitsOneKernel() && group.getAccesses().size() <= kMaxArrays)
      best = group;
  }
  return best;
}

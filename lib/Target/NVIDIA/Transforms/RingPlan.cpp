//===- RingPlan.cpp - The slots of a ring, and who uses them --------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "RingPlan.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

using namespace mlir;
using namespace mlir::tw;

int64_t RingPlan::getSharerMask(unsigned axes) const {
  int64_t mask = 0;
  for (int64_t m : llvm::seq(countSharers(axes & kAlongM)))
    for (int64_t n : llvm::seq(countSharers(axes & kAlongN)))
      mask |= int64_t{1} << (m * cluster.alongN + n);
  return mask;
}

int64_t RingPlan::countPeers() const {
  uint64_t mask = 1;
  for (unsigned axes : multicast)
    mask |= getSharerMask(axes);
  return llvm::popcount(mask);
}

static std::string describeRoles(RingOp ring, bool isFilling) {
  std::set<std::string> names;
  for (Operation *user : ring->getUsers())
    if (user->hasTrait<FillsSlot>() == isFilling)
      names.insert(
          ("role \"" + user->getParentOfType<RoleOp>().getRoleName() + "\"")
              .str());
  return llvm::join(names, " and ");
}

RingPlan tw::planRing(RingOp ring, const Chip &chip) {
  RingPlan plan;
  plan.producerNames = describeRoles(ring, /*isFilling=*/true);
  plan.consumerNames = describeRoles(ring, /*isFilling=*/false);
  ArrayRef<SharedType> tiles = ring.getType().getTiles();
  auto align = [&](int64_t alignment) {
    plan.slotBytes =
        static_cast<int64_t>(llvm::alignTo(plan.slotBytes, alignment));
  };
  for (SharedType tile : tiles) {
    align(tile.isVector() ? SharedLayout::kChunkBytes
                          : SharedLayout::kAlignment);
    plan.tileOffsets.push_back(plan.slotBytes);
    plan.slotBytes += tile.getLayout().getBytes();
  }
  // Only matrices are swizzled, and so need more alignment than a chunk's.
  if (ring.getType().hasMatrices())
    align(SharedLayout::kAlignment);
  if (std::optional<ArrayRef<int64_t>> cluster = ring.getCluster();
      cluster && chip.has(kMulticast))
    plan.cluster = {(*cluster)[0], (*cluster)[1]};

  plan.multicast.assign(tiles.size(), kAlongM | kAlongN);
  DenseSet<RoleOp> takers;
  // The roles that skip slots count as one.
  for (Operation *user : ring->getUsers())
    if (auto role = user->getParentOfType<RoleOp>();
        isa<RingSkipOp>(user) && takers.insert(role).second)
      plan.takingWarps = role.getTotalWarps();
  for (Operation *user : ring->getUsers()) {
    auto role = user->getParentOfType<RoleOp>();
    if (user->hasTrait<TakesSlot>() && takers.insert(role).second)
      plan.takingWarps += role.getTotalWarps();
    if (!user->hasTrait<FillsSlot>() || tiles.empty())
      continue;
    plan.producer = role;
    plan.isWritten = isa<RingAcquireOp>(user);
    auto fill = dyn_cast<RingFillOp>(user);
    std::optional<ArrayRef<int32_t>> multicast =
        fill ? fill.getMulticast() : std::nullopt;
    for (auto [index, axes] : llvm::enumerate(plan.multicast))
      axes &= multicast ? (*multicast)[index] : 0;
  }
  // That of a sum says whether any MMA has written it.
  if (Type message = ring.getType().getMessage()) {
    auto vector = dyn_cast<VectorType>(message);
    plan.slotBytes = static_cast<int64_t>(llvm::alignTo(
        4 * (vector ? vector.getNumElements() : 1), kMessageAlignment));
  }
  // Each sharer copies whole periods of the swizzle, or else each copies all.
  for (auto [tile, axes] : llvm::zip_equal(tiles, plan.multicast))
    if (tile.getLayout().lines %
        (plan.countSharers(axes) * SharedLayout::kPeriodLines))
      axes = 0;
  return plan;
}

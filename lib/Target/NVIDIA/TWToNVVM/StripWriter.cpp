//===- StripWriter.cpp - From shared memory to an array -------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "StripWriter.h"

#include "Conversion/Utils/AtomicAdd.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tilework/Dialect/TWNV/TWNV.h"

using namespace mlir;
using namespace mlir::tw;

/// A strip, and what of it lies inside the memref.
struct StripWriter::Strip {
  Int buffer;
  SharedLayout box;
  /// Its first element, the dimensions along and across its lines, and their
  /// count.
  SmallVector<Int> origin;
  size_t inner, outer;
  Int lines;
  /// The elements of a line that are in whole chunks, and all of them.
  Int chunked, elements;
  /// With interleaved matrices, `origin` is that of the whole tile, and this is
  /// the strip's first row in it.
  Int firstRow;
};

void StripWriter::write(Int buffer, SharedLayout box, Int element, Int line) {
  bool hasTma = kernel.plan.chip.hasTma();
  if (hasTma)
    builder.fenceSharedProxy();
  builder.syncWarp();
  Strip strip = place(buffer, box, element, line);
  if (hasTma && (box.lines % matrices == 0 || matrices % box.lines == 0)) {
    sendWithTma(strip, {element, line});
  } else {
    kernel.arrays.get(builder, array);
    copyChunks(strip);
    // Each strip is one group, so that the waits of other stores count right.
    if (hasTma)
      builder.onElectedThread(
          [&] { builder.create<NVVM::CpAsyncBulkCommitGroupOp>(); });
  }
  copyLineEnds(strip);
}

TensorMaps::Access StripWriter::locateBox(SharedLayout box,
                                          ArrayRef<Int> offsets) {
  auto access = [&](auto shape, ArrayRef<Int> steps) {
    TensorMaps::Access target = kernel.tensorMaps.access(
        builder, array, position, shape, /*isStore=*/true);
    if (adds && isa<FloatType>(array.getType().getElementType()))
      twnv::TWNVDialect::FloatTypeAttrHelper(array.getContext())
          .setAttr(target.map.getDefiningOp(),
                   TypeAttr::get(array.getType().getElementType()));
    for (auto [coordinate, step] : llvm::zip(target.coordinates, steps))
      coordinate = coordinate + step;
    return target;
  };
  if (matrices == 1)
    return access(box, offsets);
  int64_t perBox = std::min(matrices, box.lines);
  return access(
      TensorMaps::InterleavedBox{perBox, box.lines / perBox, box.lineBytes},
      {offsets[0], offsets[1] % matrices, offsets[1] / matrices});
}

void StripWriter::sendWithTma(const Strip &strip, ArrayRef<Int> offsets) {
  Int isWhole = rowEnd ? strip.lines == strip.box.lines : builder.i1(true);
  builder.onElectedThread([&] {
    builder.ifThen(isWhole, [&] {
      auto [map, coordinates] = locateBox(strip.box, offsets);
      Value source = builder.sharedPointer(strip.buffer);
      if (adds)
        builder.create<NVVM::CpAsyncBulkTensorReduceOp>(
            map, source, NVVM::TMAReduxKind::ADD, NVVM::TMAStoreMode::TILE,
            toValues(coordinates), /*l2CacheHint=*/Value());
      else
        builder.create<NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp>(
            map, source, toValues(coordinates),
            /*l2CacheHint=*/Value(), NVVM::TMAStoreMode::TILE,
            /*predicate=*/Value());
    });
    // Even if it is empty, so that each strip is one group.
    builder.create<NVVM::CpAsyncBulkCommitGroupOp>();
  });
  builder.ifThen(!isWhole, [&] { copyChunks(strip); });
}

StripWriter::Strip StripWriter::place(Int buffer, SharedLayout box,
                                      Int elementOffset, Int lineOffset) {
  size_t firstTileDim = position.size() - 2;
  size_t inner = firstTileDim + *getContiguousDim(array.getType()),
         outer = 2 * firstTileDim + 1 - inner;
  SmallVector<Int> origin = builder.wrap(position);
  origin[inner] = origin[inner] + elementOffset;
  if (matrices == 1)
    origin[outer] = origin[outer] + lineOffset;

  Int end = getSize(outer);
  if (rowEnd)
    end = min(end, builder.atLeastZero(rowEnd));
  for (size_t dim : llvm::seq(firstTileDim))
    end = select(origin[dim] < getSize(dim), end, 0);
  auto countUpTo = [](Int limit, Int first, int64_t most) {
    return min(max(limit, first) - first, most);
  };
  Int elements =
      countUpTo(getSize(inner), origin[inner], box.lineBytes / elementBytes);
  Int lines =
      matrices == 1
          ? countUpTo(end, origin[outer], box.lines)
          : countUpTo(countUpTo(end, origin[outer], tileRows) * matrices,
                      lineOffset, box.lines);
  return {buffer,
          box,
          origin,
          inner,
          outer,
          lines,
          elements - elements % getChunkSize(),
          elements,
          lineOffset};
}

Int StripWriter::getSize(size_t dim) {
  return builder.pure<memref::DimOp>(Value(array), array, dim)
      .to(lane.getType());
}

int64_t StripWriter::getChunkSize() const {
  return SharedLayout::kChunkBytes / elementBytes;
}

/// Copies `count` elements of a line with this thread.
void StripWriter::copy(const Strip &strip, Int line, Int element,
                       int64_t count) {
  Value values = builder.create<LLVM::LoadOp>(
      VectorType::get(count, array.getType().getElementType()),
      builder.sharedPointer(strip.buffer +
                            strip.box.getOffset(line, element * elementBytes)),
      count * elementBytes);
  SmallVector<Int> indices = strip.origin;
  indices[strip.inner] = indices[strip.inner] + element;
  if (matrices == 1) {
    indices[strip.outer] = indices[strip.outer] + line;
    return store(strip, values, indices);
  }
  auto [row, turn] = divMod(strip.firstRow + line, matrices);
  indices[strip.outer] = indices[strip.outer] + row;
  Int &matrix = indices[strip.outer - 1];
  matrix = matrix + turn;
  builder.ifThen(matrix < getSize(strip.outer - 1),
                 [&] { store(strip, values, indices); });
}

void StripWriter::store(const Strip &strip, Value values,
                        ArrayRef<Int> indices) {
  SmallVector<Value> place =
      toValues(llvm::map_to_vector(indices, std::mem_fn(&Int::toIndex)));
  Value memref = array;
  int64_t count = cast<VectorType>(values.getType()).getNumElements();
  if (adds) {
    for (int64_t i : llvm::seq(count)) {
      place[strip.inner] = (indices[strip.inner] + i).toIndex();
      emitAtomicAdd(builder, builder.create<vector::ExtractOp>(values, i),
                    memref, place);
    }
    return;
  }
  if (count == 1) {
    builder.create<memref::StoreOp>(
        builder.create<vector::ExtractOp>(values, 0), memref, place);
    return;
  }
  // A vector lies along the last dimension.
  if (strip.inner < strip.outer) {
    auto order = llvm::to_vector(llvm::seq<unsigned>(place.size()));
    std::swap(order[strip.inner], order[strip.outer]);
    std::swap(place[strip.inner], place[strip.outer]);
    memref = builder.create<memref::TransposeOp>(
        memref, AffineMapAttr::get(
                    AffineMap::getPermutationMap(order, array.getContext())));
  }
  builder.create<vector::StoreOp>(values, memref, place)
      .setAlignment(SharedLayout::kChunkBytes);
}

/// Stands in for TMA, also where that cannot stop at a row.
void StripWriter::copyChunks(const Strip &strip) {
  int64_t perLine = strip.box.lineBytes / SharedLayout::kChunkBytes;
  builder.forLoop(lane, strip.lines * perLine, kWarpSize, [&](Int chunk) {
    Int element = chunk % perLine * getChunkSize();
    builder.ifThen(element < strip.chunked, [&] {
      copy(strip, chunk / perLine, element, getChunkSize());
    });
  });
}

/// Copies what lies past the last whole chunk of the memref's lines, which
/// TMA cannot write. Each lane takes whole lines.
void StripWriter::copyLineEnds(const Strip &strip) {
  builder.ifThen(strip.chunked != strip.elements, [&] {
    // ptxas does not hoist a shuffle, so the addresses of this rare path take
    // no registers during the main loop.
    Int first = builder.broadcast(strip.chunked);
    builder.forLoop(lane, strip.lines, kWarpSize, [&](Int line) {
      builder.forLoop(first, strip.elements, 1,
                      [&](Int element) { copy(strip, line, element, 1); });
    });
  });
}

// The Tensor Data Mover of gfx1250, for kernels.cpp. It does a block's orders only when they are
// awaited, and the last first, so that a kernel which leans on their order gets wrong data.
#pragma once

struct TileOrder {
  void *to;
  const void *from;
  size_t bytes;
};

thread_local std::vector<TileOrder> tileOrders;
thread_local std::vector<char> sharedMemory;

void orderTile(bool load, TilePlace place, TileShape shape) {
  const u32 floats = (u32)shape[3] >> 16, bytes = 4 * floats, shared = place[1];
  const bool isOneRow = shape[0] == 2 << 16 && shape[1] == shape[3] && (u32)shape[5] == floats && !(shape[2] | shape[4]);
  if (place[0] != 1 || (u32)place[3] >> 25 != 2 << 5 || !isOneRow || !floats || shared + bytes > here.sharedBytes) {
    fputs("fake ROCm: a tile's descriptor is malformed, or leads outside shared memory\n", stderr);
    abort();
  }
  sharedMemory.resize(here.sharedBytes);
  char *const global = (char *)((u64)(place[3] & ((1 << 25) - 1)) << 32 | (u32)place[2]);
  tileOrders.push_back(load ? TileOrder{&sharedMemory[shared], global, bytes} : TileOrder{global, &sharedMemory[shared], bytes});
}

void loadTile(TilePlace place, TileShape shape) { orderTile(true, place, shape); }
void storeTile(TilePlace place, TileShape shape) { orderTile(false, place, shape); }

void awaitTiles() {
  for (; !tileOrders.empty(); tileOrders.pop_back()) memcpy(tileOrders.back().to, tileOrders.back().from, tileOrders.back().bytes);
}

// A plug-in with memory and no kernels, whose buffers are small numbers and not addresses. The macro
// CHANGE may hold statements that break a rule of the interface, or stretch one.
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wherry/backend/table.h>

#ifndef CHANGE
#define CHANGE
#endif

static char* blocks[1 << 16];
static intptr_t block_count = 0;

static char* address_of(WherryPlace place) {
  return blocks[(intptr_t)place.buffer] + place.byte_offset;
}

static WherryStatus allocate(int32_t device, int64_t bytes, WherryBlock* block) {
  if (block_count + 1 == sizeof blocks / sizeof *blocks) return kWherryOutOfMemory;
  blocks[++block_count] = malloc(bytes);
  block->buffer = (void*)block_count;
  return kWherryOk;
}

static void release(int32_t device, WherryBlock block) { free(blocks[(intptr_t)block.buffer]); }

static WherryStatus upload(WherryPlace to, const void* host, int64_t bytes, int32_t non_blocking) {
  memcpy(address_of(to), host, bytes);
  return kWherryOk;
}

static WherryStatus download(void* host, WherryPlace from, int64_t bytes, int32_t non_blocking) {
  memcpy(host, address_of(from), bytes);
  return kWherryOk;
}

WherryStatus decline(const WherryCall* call) {
  snprintf(call->message, kWherryMessageSize, "not today");
  return kWherryUnsupported;
}

WherryStatus fail(int32_t device) { return kWherryFailed; }

const WherryBackend* wherry_open_backend(int32_t version, const char* search_path, char* message) {
  // What follows the table stands for the members of a later release.
  static WherryBackend tables[2];
  WherryBackend* const table = tables;
  memset(tables + 1, 0xff, sizeof *table);
  *table = (WherryBackend){.version = kWherryBackendVersion,
                           .size = sizeof *table,
                           .device_count = 1,
                           .device_type = "bare",
                           .memory = {allocate, release, upload, download}};
  CHANGE;
  return table;
}

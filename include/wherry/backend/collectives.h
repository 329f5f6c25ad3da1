// The part of a back end's table by which the devices of several processes talk directly. Plain C.
//
// A team is one device in each of some processes. No function waits for another process: a team is
// busy from `join`, `start` or `leave` until `query` says otherwise, and meanwhile it can only be
// queried or aborted. One thread at a time may use a team.
#pragma once

// NOLINTBEGIN(modernize-*)
#include "wherry/backend/table.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The back end's handle to a group of devices that exchange elements.
typedef void* WherryTeam;

/// One member makes it, and somehow tells the others.
typedef struct WherryTeamId {
  char bytes[128];
} WherryTeamId;

/// Which collective a move is.
typedef enum WherryMoveKind {
  kWherryAllReduce,
  kWherryReduce,
  kWherryReduceScatter,  ///< The input has `count` elements for each member.
  kWherryAllGather,      ///< The output has.
  kWherryBroadcast,
  kWherrySend,
  kWherryReceive,
} WherryMoveKind;

/// How the members' elements are combined.
typedef enum WherryReduction {
  kWherrySum,
  kWherryAverage,
  kWherryProduct,
  kWherryMinimum,
  kWherryMaximum,
} WherryReduction;

/// One collective or transfer. The input and the output lie apart, or else the shorter is the
/// member's own part of the longer. Any dtype but int16 will do.
typedef struct WherryMove {
  WherryMoveKind kind;
  const void* input;
  void* output;
  int64_t count;
  WherryDtype dtype;
  WherryReduction reduction;
  int32_t peer;  ///< The root, or the other end.
} WherryMove;

/// Collectives that a device carries out itself.
typedef struct WherryCollectives {
  /// Fails, saying what to install, if the rest cannot be used.
  WherryStatus (*load)(void);
  WherryStatus (*new_id)(int32_t device, WherryTeamId* id);
  WherryStatus (*join)(int32_t device, const WherryTeamId* id, int32_t rank, int32_t size,
                       WherryTeam* team);
  /// The moves run together. They are on the stream once the team is no longer busy.
  WherryStatus (*start)(int32_t device, WherryTeam team, const WherryMove* moves, int32_t count,
                        WherryStream stream);
  /// Fails if anything that the team was asked to do has, after which it must be aborted.
  WherryStatus (*query)(int32_t device, WherryTeam team, int32_t* is_busy);
  /// All the members leave, and then each destroys the team.
  WherryStatus (*leave)(int32_t device, WherryTeam team);
  WherryStatus (*destroy)(int32_t device, WherryTeam team);
  /// Destroys the team at any time. Its moves end, with anything in their outputs.
  WherryStatus (*abort)(int32_t device, WherryTeam team);
} WherryCollectives;

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*)

# Writes wherry/release.h, which names this release by its version and a hash of its public headers.
# Their inline code is compiled into a library of custom ops, which so fits no other release.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/wherry/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})

set(digest "")
foreach(header IN LISTS headers)
  file(SHA256 ${header} part)
  string(SHA256 digest "${digest}${part}")
endforeach()
string(SUBSTRING ${digest} 0 12 digest)

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/wherry/release.h @ONLY CONTENT [[
// Written by the build.
#pragma once

#define WHERRY_DETAIL_RELEASE "@PROJECT_VERSION@+@digest@"
]])

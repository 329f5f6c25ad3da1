# Installs libwherry.so, the public headers and the CMake package; for a wheel, the module too.
include(CMakePackageConfigHelpers)

if(SKBUILD)
  set(CMAKE_INSTALL_LIBDIR lib)
endif()
include(GNUInstallDirs)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/wherry)

# Shared dependencies are copied to lib/wherry/. A user's linker looks for the copies' own
# dependencies too, and must be told where they are. That leaves no trace in the user's program.
set_target_properties(wherry PROPERTIES INSTALL_RPATH "$ORIGIN/wherry")
target_link_options(wherry INTERFACE
  $<INSTALL_INTERFACE:-Wl,-rpath-link=$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}/wherry>)
install(TARGETS wherry EXPORT wherry RUNTIME_DEPENDENCY_SET copied
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

if(WHERRY_BUILD_CUDA)
  # It goes on using the libraries of the toolkit that it was built with.
  get_target_property(toolkit_libraries wherry_cuda BUILD_RPATH)
  set_target_properties(wherry_cuda PROPERTIES INSTALL_RPATH ${toolkit_libraries})
  install(TARGETS wherry_cuda DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()

if(SKBUILD)
  set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib;$ORIGIN/lib/wherry")
  install(TARGETS _core RUNTIME_DEPENDENCY_SET copied DESTINATION .)
  install(FILES $<TARGET_FILE_DIR:_core>/_core.pyi DESTINATION .)
else()
  install(FILES LICENSE THIRD_PARTY_NOTICES DESTINATION ${CMAKE_INSTALL_DOCDIR})
endif()

install(RUNTIME_DEPENDENCY_SET copied DESTINATION ${CMAKE_INSTALL_LIBDIR}/wherry
  PRE_EXCLUDE_REGEXES "^ld-" "^libc\\." "^lib(m|dl|rt|pthread|gcc_s|stdc\\+\\+|c\\+\\+.*|.+san)\\.so")

# The copies find each other through the RPATH of whatever loads them, but auditwheel does not see
# that, and would add a second set.
find_program(WHERRY_PATCHELF patchelf)
if(SKBUILD AND WHERRY_PATCHELF)
  install(CODE "set(patchelf \"${WHERRY_PATCHELF}\")")
  install(CODE [[
    file(GLOB copies "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/wherry/*.so*")
    foreach(copy IN LISTS copies)
      execute_process(COMMAND ${patchelf} --force-rpath --set-rpath $ORIGIN ${copy}
        COMMAND_ERROR_IS_FATAL ANY)
    endforeach()
  ]])
endif()

# For a system that lacks them. They are off the search path, so that they hide no newer ones.
foreach(library IN LISTS wherry_inflaters)
  cmake_path(GET library FILENAME name)
  cmake_path(REMOVE_EXTENSION library LAST_ONLY)
  file(REAL_PATH ${library} library)
  install(FILES ${library} DESTINATION ${CMAKE_INSTALL_LIBDIR}/wherry/spare RENAME ${name})
endforeach()

install(DIRECTORY include/wherry ${PROJECT_BINARY_DIR}/include/wherry
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

# What a device plug-in is built with: the C interface, and the kernels' contracts to read.
add_library(wherry_backend INTERFACE)
set_target_properties(wherry_backend PROPERTIES EXPORT_NAME backend)
install(TARGETS wherry_backend EXPORT wherry INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
set(contracts ${CMAKE_INSTALL_DATADIR}/wherry/contracts)
install(FILES tensor/primitives.h DESTINATION ${contracts}/tensor)
install(DIRECTORY tensor/primitives DESTINATION ${contracts}/tensor)
install(DIRECTORY formulas DESTINATION ${contracts} FILES_MATCHING PATTERN *.h)

install(EXPORT wherry NAMESPACE wherry:: FILE wherryConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(wherryConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/wherryConfigVersion.cmake DESTINATION ${package_folder})

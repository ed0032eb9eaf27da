# Installs the headers, the kernels and a package that can be moved.

include(CMakePackageConfigHelpers)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ ${PROJECT_BINARY_DIR}/include/
  TYPE INCLUDE FILES_MATCHING PATTERN *.h PATTERN *.inc PATTERN *.td PATTERN CMakeFiles EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/kernels DESTINATION ${CMAKE_INSTALL_DATADIR}/tilework)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/Tilework)
set(kernels_directory ${CMAKE_INSTALL_DATADIR}/tilework/kernels)
install(EXPORT TileworkTargets NAMESPACE Tilework:: DESTINATION ${package_directory})
configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/TileworkConfig.cmake.in
  ${PROJECT_BINARY_DIR}/package/TileworkConfig.cmake
  INSTALL_DESTINATION ${package_directory} PATH_VARS CMAKE_INSTALL_INCLUDEDIR kernels_directory)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/package/TileworkConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_directory})

# What the package sets, for a project that has Tilework as a subdirectory.
set(Tilework_INCLUDE_DIR ${PROJECT_SOURCE_DIR}/include CACHE INTERNAL "")
set(Tilework_KERNELS_DIR ${PROJECT_SOURCE_DIR}/kernels CACHE INTERNAL "")

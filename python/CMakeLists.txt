if(SKBUILD)
  install(TARGETS Tilework LIBRARY DESTINATION tilework COMPONENT python)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/kernels DESTINATION tilework COMPONENT python)
  return()
endif()

# Lay the package out in the build tree as it is in a wheel, with links, so that
# an edit needs no rebuild.
set(package ${CMAKE_CURRENT_BINARY_DIR}/tilework)
file(GLOB sources CONFIGURE_DEPENDS tilework/*.py)
file(REMOVE_RECURSE ${package})
file(MAKE_DIRECTORY ${package})
foreach(path IN LISTS sources ITEMS
    ${PROJECT_SOURCE_DIR}/kernels ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libTilework.so)
  get_filename_component(name ${path} NAME)
  file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()

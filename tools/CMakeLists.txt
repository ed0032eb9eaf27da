add_custom_target(tilework-tools)
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

foreach(tool IN ITEMS tilework-compile tilework-lsp-server tilework-run tilework-schedule)
  add_executable(${tool} Main.cpp)
  target_compile_definitions(${tool} PRIVATE TILEWORK_TOOL="${tool}")
  target_link_libraries(${tool} PRIVATE Tilework)
  add_dependencies(tilework-tools ${tool})
  set_target_properties(${tool} PROPERTIES INSTALL_RPATH $ORIGIN/${to_libraries})
  tilework_export(${tool} ${tool})
endforeach()

# It has the front end, which the library leaves out.
add_executable(tilework-opt Opt.cpp)
target_link_libraries(tilework-opt PRIVATE TileworkFrontend TileworkTools)
set_target_properties(tilework-opt PROPERTIES TILEWORK_MLIR_ARCHIVES ${TILEWORK_STATIC_MLIR})
target_link_options(tilework-opt PRIVATE LINKER:--gc-sections)
add_dependencies(tilework-tools tilework-opt)
tilework_export(tilework-opt tilework-opt)

add_custom_target(tilework-tools)

foreach(tool IN ITEMS tilework-compile tilework-opt tilework-run tilework-schedule)
  add_executable(${tool} Main.cpp)
  target_compile_definitions(${tool} PRIVATE TILEWORK_TOOL="${tool}")
  target_link_libraries(${tool} PRIVATE Tilework)
  add_dependencies(tilework-tools ${tool})
endforeach()

# A plugin shares libMLIR.so with the tool that loads it.
if(TARGET MLIR)
  add_library(TileworkPlugin MODULE Plugin.cpp)
  target_link_libraries(TileworkPlugin PRIVATE TileworkFrontend TileworkPipelines)
  set_target_properties(TileworkPlugin PROPERTIES PREFIX "")
  tilework_export(TileworkPlugin Plugin)
endif()

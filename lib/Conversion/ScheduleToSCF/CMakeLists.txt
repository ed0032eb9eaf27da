add_tilework_library(TileworkSchedulers
  DeviceScheduleBuilder.cpp
  ScheduleToSCF.cpp
  SharedWord.cpp
  Turns.cpp

  DEPENDS TileworkTransforms
  MLIR MLIRSCFTransforms)

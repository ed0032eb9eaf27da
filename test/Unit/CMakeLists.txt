add_executable(tilework-unit-tests EXCLUDE_FROM_ALL
  ClockTest.cpp
  DescriptorsTest.cpp
  DivisionTest.cpp
  RegisterLayoutTest.cpp
  Tcgen05FormatsTest.cpp)
target_link_libraries(tilework-unit-tests PRIVATE TileworkEmulator TileworkSupport)

# Only check-tilework needs GoogleTest, which may be installed after the tree is configured.
find_package(GTest QUIET)
if(TARGET GTest::gtest_main)
  target_link_libraries(tilework-unit-tests PRIVATE GTest::gtest_main GTest::gtest)
else()
  target_link_libraries(tilework-unit-tests PRIVATE gtest_main gtest)
endif()

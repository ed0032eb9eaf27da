# tilework-schedule with scheduler parts that are wrong on purpose.
tilework_tablegen_pair(Broken.td BrokenDialect dialect -dialect=broken)
tilework_tablegen_pair(Broken.td BrokenAttrs attrdef -attrdefs-dialect=broken)

add_executable(tilework-broken-schedule Broken.cpp)
target_include_directories(tilework-broken-schedule SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tilework-broken-schedule PRIVATE TileworkTools)
target_link_options(tilework-broken-schedule PRIVATE LINKER:--gc-sections)

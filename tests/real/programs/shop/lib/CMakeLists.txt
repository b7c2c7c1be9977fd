add_library(pricing SHARED pricing.cpp)
target_include_directories(pricing PUBLIC .)

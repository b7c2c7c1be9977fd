AM_CXXFLAGS = -std=c++17 -I$(srcdir)/lib

lib_LTLIBRARIES = libpricing.la
libpricing_la_SOURCES = lib/pricing.cpp

bin_PROGRAMS = shop
shop_SOURCES = src/main.cpp
shop_LDADD = libpricing.la

AC_INIT([shop], [1])
AM_INIT_AUTOMAKE([foreign subdir-objects])
AC_PROG_CXX
LT_INIT
AC_CONFIG_FILES([Makefile])
AC_OUTPUT

# The C that exported files are made from, which src/export holds as text.
file(GLOB export_sources CONFIGURE_DEPENDS
     ${PROJECT_SOURCE_DIR}/src/export/text/*.inc ${PROJECT_SOURCE_DIR}/src/fft/*.inc)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${export_sources})

set(export_texts "")
foreach(source IN LISTS export_sources)
  get_filename_component(name ${source} NAME_WE)
  file(READ ${source} text)
  string(REPLACE "\\" "\\\\" text "${text}")
  string(REPLACE "\"" "\\\"" text "${text}")
  string(REPLACE "\n" "\\n\"\n\"" text "${text}")
  string(APPEND export_texts "static const char ${name}_text[] =\n\"${text}\";\n")
endforeach()

# Through a copy, so that an unchanged file rebuilds nothing.
set(export_header ${CMAKE_BINARY_DIR}/helpers/export_texts.h)
file(WRITE ${export_header}.new "${export_texts}")
configure_file(${export_header}.new ${export_header} COPYONLY)

# The page of `plait explain --html`: page.html with its style and scripts inside it, as the bytes of
# an array. A string would be too long for C, and would have trigraphs.
set(page_folder ${PROJECT_SOURCE_DIR}/src/explain/page)
file(GLOB page_files CONFIGURE_DEPENDS ${page_folder}/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})

file(READ ${page_folder}/page.html page)
foreach(path IN LISTS page_files)
  get_filename_component(name ${path} NAME)
  file(READ ${path} text)
  string(REPLACE "<link rel=\"stylesheet\" href=\"${name}\">" "<style>\n${text}</style>" page "${page}")
  string(REPLACE "<script src=\"${name}\"></script>" "<script>\n${text}</script>" page "${page}")
endforeach()

string(HEX "${page}" bytes)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
write_helper_file(page.inc "${bytes}0\n")

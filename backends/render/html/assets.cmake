# Writes the definitions of the page, which page.hpp declares, into OUTPUT.
# DYGRAPHS is the folder of that library's two files.
file(READ "${DYGRAPHS}/dygraph.min.js" dygraphs_script)
file(READ "${DYGRAPHS}/dygraph.min.css" dygraphs_style)
file(READ "${CMAKE_CURRENT_LIST_DIR}/page.css" style)
file(READ "${CMAKE_CURRENT_LIST_DIR}/chart.js" chart_script)
file(READ "${CMAKE_CURRENT_LIST_DIR}/page.js" page_script)
file(READ "${CMAKE_CURRENT_LIST_DIR}/page.html" page)

# A browser's developer tools would ask for the maps.
string(REGEX REPLACE "//# sourceMappingURL=[^\n]*" "" dygraphs_script "${dygraphs_script}")
string(REGEX REPLACE "/\\*# sourceMappingURL=[^\n]*" "" dygraphs_style "${dygraphs_style}")

set(data ")asset\";\nconst char* const ringtap::render::page_after_data = R\"asset(")
string(CONFIGURE "${page}" page @ONLY)
file(WRITE "${OUTPUT}"
  "#include \"render/html/page.hpp\"\nconst char* const ringtap::render::page_before_data = R\"asset(${page})asset\";\n")

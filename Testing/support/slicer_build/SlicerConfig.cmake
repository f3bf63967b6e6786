# Stands in for a Slicer build tree. Like Slicer's macro, this one copies the listed files, and only those,
# to one folder under their paths relative to the caller. What the extension declared goes to declared.txt.

set(Slicer_USE_FILE "${CMAKE_CURRENT_LIST_DIR}/Nothing.cmake")
set(Slicer_EXTENSION_GENERATE_CONFIG "${CMAKE_CURRENT_LIST_DIR}/Nothing.cmake")
set(Slicer_EXTENSION_CPACK "${CMAKE_CURRENT_LIST_DIR}/Nothing.cmake")
set(BUILD_TESTING ON)

foreach(field HOMEPAGE CONTRIBUTORS DESCRIPTION ICONURL SCREENSHOTURLS DEPENDS)
  file(APPEND "${CMAKE_BINARY_DIR}/declared.txt" "${field}=${EXTENSION_${field}}\n")
endforeach()

function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(GIVEN "WITH_GENERIC_TESTS" "NAME" "SCRIPTS;RESOURCES" ${ARGN})
  if(GIVEN_UNPARSED_ARGUMENTS OR NOT GIVEN_NAME OR NOT GIVEN_SCRIPTS)
    message(FATAL_ERROR "slicerMacroBuildScriptedModule needs NAME and SCRIPTS, and was given: ${ARGN}")
  endif()
  foreach(path ${GIVEN_SCRIPTS} ${GIVEN_RESOURCES})
    configure_file("${CMAKE_CURRENT_SOURCE_DIR}/${path}" "${CMAKE_BINARY_DIR}/qt-scripted-modules/${path}" COPYONLY)
  endforeach()
endfunction()

function(slicer_add_python_unittest)
  cmake_parse_arguments(GIVEN "" "SCRIPT" "" ${ARGN})
  file(APPEND "${CMAKE_BINARY_DIR}/declared.txt" "UNITTEST=${GIVEN_SCRIPT}\n")
endfunction()

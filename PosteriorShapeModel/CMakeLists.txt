file(GLOB_RECURSE module_scripts RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS "*.py")
file(GLOB_RECURSE module_resources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS "Resources/*")

slicerMacroBuildScriptedModule(
  NAME PosteriorShapeModel
  SCRIPTS ${module_scripts}
  RESOURCES ${module_resources}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT PosteriorShapeModel.py)
endif()

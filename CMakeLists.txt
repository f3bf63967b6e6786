cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(PosteriorShapeModel)

# The repository's address is written once, as "scm_url" in the catalogue entry. Pictures use GitHub's /raw/ path.
file(READ "${CMAKE_CURRENT_SOURCE_DIR}/Resources/PosteriorShapeModel.json" catalogue_entry)
string(JSON repository GET "${catalogue_entry}" scm_url)
string(JSON revision GET "${catalogue_entry}" scm_revision)
string(REGEX REPLACE "\\.git$" "" repository "${repository}")

set(EXTENSION_HOMEPAGE "${repository}")
set(EXTENSION_CONTRIBUTORS "The PosteriorShapeModel contributors")
set(EXTENSION_DESCRIPTION "Completes a bone from a part of it, and shows what can still vary and how far to trust the result.")
set(EXTENSION_ICONURL "${repository}/raw/${revision}/Resources/PosteriorShapeModel.png")
set(EXTENSION_SCREENSHOTURLS "${repository}/raw/${revision}/docs/images/panel.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(PosteriorShapeModel)

# The library is installed beside the module's file, where Slicer's Python finds it, and so is the manual that Help opens.
file(GLOB_RECURSE library_scripts RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS "PosteriorShapeModelLib/*.py")
file(GLOB_RECURSE manual RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS "docs/*")
file(GLOB recipes RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS "PosteriorShapeModelLib/catalogue/recipes/*.toml")
slicerMacroBuildScriptedModule(
  NAME PosteriorShapeModelLib
  SCRIPTS ${library_scripts}
  RESOURCES PosteriorShapeModelLib/py.typed ${recipes} ${manual}
  )

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})

slicerMacroBuildScriptedModule(NAME FocusPose SCRIPTS FocusPose.py WITH_GENERIC_TESTS)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT FocusPose.py)
endif()

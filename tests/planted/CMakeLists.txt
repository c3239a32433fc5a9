add_test(NAME planted-bugs-apply COMMAND ${PROJECT_SOURCE_DIR}/tools/planted-bugs --check)

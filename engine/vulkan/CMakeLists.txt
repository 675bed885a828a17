if(SHOHIN_ENGINE_ONLY)
  shohin_library(vulkan SOURCES no_vulkan.cpp tier.cpp USES shohin_model)
else()
  shohin_library(vulkan
    SOURCES device_features.cpp bandwidth.cpp sublayer_dispatches.cpp buffer.cpp
            device.cpp device_list.cpp instance.cpp matrix.cpp mixer_dispatches.cpp
            op_dispatches.cpp pipelines.cpp tile_config.cpp program.cpp tier.cpp timestamps.cpp
            tuning.cpp volk.cpp vulkan_backend.cpp workspace.cpp
    USES shohin_model)
  set_source_files_properties(volk.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(shohin_vulkan PRIVATE shohin_shaders vulkan_headers volk_headers ${CMAKE_DL_LIBS})
endif()

ringtap_add_layer(ringtap_backends
  analysis/anomaly.cpp
  analysis/loss_detector.cpp
  analysis/patterns.cpp
  analysis/presets.cpp
  analysis/range_detector.cpp
  analysis/router.cpp
  analysis/series.cpp
  analysis/series_table.cpp
  analysis/sketch.cpp
  analysis/summary.cpp
  analysis/zscore_detector.cpp
  export/backend_thread.cpp
  export/log.cpp
  export/report.cpp
  handlers/step_log.cpp
  handlers/training.cpp
  monitor/capture.cpp
  monitor/engine.cpp
  monitor/exit.cpp
  monitor/monitor.cpp
  monitor/options.cpp
  monitor/pipeline.cpp)
target_include_directories(ringtap_backends PUBLIC .)
target_link_libraries(ringtap_backends PUBLIC ringtap_sdk ringtap_simd)

#include <stdio.h>

#include <ringtap/ringtap.h>

static void print_anomaly(const ringtap_anomaly* anomaly, void* file) {
  fprintf(file, "%s\n", anomaly->message);
}

static double train_one_batch(int step) {
  return 2 + 800 / (200.0 + step) + 0.01 * (step * 7 % 5) + (step == 700 ? 1 : 0);
}

int main(void) {
  if (ringtap_start() != RINGTAP_OK || ringtap_on_anomaly(print_anomaly, stdout) != RINGTAP_OK) {
    fprintf(stderr, "%s\n", ringtap_last_error());
    return 1;
  }
  for (int step = 0; step < 1000; ++step) {
    ringtap_training_step(step, train_one_batch(step));
    ringtap_value("queue_depth", step % 4);
    ringtap_count("samples", 32);
  }
  return ringtap_stop();
}

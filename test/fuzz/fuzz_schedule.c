// A schedule prints as text that parses back to itself.
#include "lib/abi/schedule.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  ScheduleList list = {0};
  if (!succeeds(scheduleParse((const char *)data, size, &list)))
    return 0;
  Text printed[2] = {{0}};
  schedulePrint(&list, &printed[0]);
  REQUIRE(succeeds(scheduleParse(textString(&printed[0]), printed[0].length, &list)));
  schedulePrint(&list, &printed[1]);
  REQUIRE(!strcmp(textString(&printed[0]), textString(&printed[1])));
  textDestroy(&printed[0]);
  textDestroy(&printed[1]);
  return 0;
}

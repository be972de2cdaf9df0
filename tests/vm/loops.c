/* Loops whose values play several parts at once, which is where moving at the last use can err. */
#include "tests/support/script.h"

Test(loops, the_condition_may_also_be_carried) {
    expect_result("n = torch.len(torch.rand([3]))\n"
                  "go = bool(n)\n"
                  "while go:\n"
                  "  n = torch.sub(n, 1)\n"
                  "  go = bool(n)\n"
                  "return (n, go)",
                  "(0, False)");
}

Test(loops, the_bound_may_also_be_carried) {
    expect_result("n = torch.len(torch.rand([3]))\n"
                  "for i in range(n):\n"
                  "  n = torch.add(n, i)\n"
                  "return n",
                  "6");
}

Test(loops, carried_values_may_swap_and_outer_ones_last_every_round) {
    expect_result("outer = str(torch.len(torch.rand([7])))\n"
                  "a, b = \"a\", \"b\"\n"
                  "for i in range(3):\n"
                  "  if torch.eq(i, 1):\n"
                  "    a, b = b, torch.add(a, outer)\n"
                  "  else:\n"
                  "    a, b = b, a\n"
                  "return (a, b)",
                  "(b7, a)");
}

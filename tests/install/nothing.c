// SPDX-License-Identifier: GPL-2.0 OR MIT
/* ISO C forbids an empty file, and a header may hold only macros. */
int main(void)
{
    return 0;
}

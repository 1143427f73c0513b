// Gives the compiler deep stacks and several processes: g++ -O2 -std=c++17 -c templates.cpp
#include <algorithm>
#include <map>
#include <regex>
#include <string>
#include <variant>
template <int N> struct D {
    static long f(long x)
    {
        return D<N - 1>::f(x * 3 + N) ^ N;
    }
    static constexpr long v = D<N - 1>::v + N;
};
template <> struct D<0> {
    static long f(long x)
    {
        return x;
    }
    static constexpr long v = 0;
};
template <int K, int N> struct E {
    static constexpr long v = E<K, N - 1>::v + K;
};
template <int K> struct E<K, 0> {
    static constexpr long v = 0;
};
template <int... K> constexpr long all(std::integer_sequence<int, K...>)
{
    return (E<K, 400>::v + ...);
}
int main(int c, char **v)
{
    std::regex r(v[0]);
    std::map<std::string, std::variant<int, std::string>> m;
    m[v[0]] = c;
    return std::regex_match(v[0], r) + D<400>::f(c) + D<400>::v +
           all(std::make_integer_sequence<int, 40>{});
}

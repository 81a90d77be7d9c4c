// softplus is log(1 + exp(z)). The built-in logarithm loses its digits near 1, so this takes log(1 + u) as
// 2 atanh(u / (2 + u)), by a series whose next term is under 2e-9.
float softplus(float z) {
    float small = exp(-abs(z)), ratio = small / (2 + small), series = 0;
    for (int power = 15; power > 0; power -= 2) {
        series = series * ratio * ratio + 1.0 / power;
    }
    return max(z, 0.0) + 2 * ratio * series;
}

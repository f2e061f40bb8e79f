/* The amplitude spectrum of a number's latest frames. */

const MOST_FRAMES = 4096;
const LEAST_FRAMES = 32;

/**
 * The discrete Fourier transform, in place. The length is a power of two.
 * @param {Float64Array} real
 * @param {Float64Array} imaginary
 */
function transform(real, imaginary) {
  const count = real.length;
  for (let i = 1, reversed = 0; i < count; i++) {
    let bit = count >> 1;
    for (; reversed & bit; bit >>= 1) reversed ^= bit;
    reversed ^= bit;
    if (i >= reversed) continue;
    for (const part of [real, imaginary]) [part[i], part[reversed]] = [part[reversed], part[i]];
  }
  for (let half = 1; half < count; half *= 2) {
    for (let k = 0; k < half; k++) {
      const [cos, sin] = [Math.cos((Math.PI * k) / half), -Math.sin((Math.PI * k) / half)];
      for (let even = k, odd = k + half; odd < count; even += 2 * half, odd += 2 * half) {
        const turnedReal = real[odd] * cos - imaginary[odd] * sin;
        const turnedImaginary = real[odd] * sin + imaginary[odd] * cos;
        real[odd] = real[even] - turnedReal;
        imaginary[odd] = imaginary[even] - turnedImaginary;
        real[even] += turnedReal;
        imaginary[even] += turnedImaginary;
      }
    }
  }
}

/**
 * Under a Hann window and without the mean. A sine in the middle of a bin shows its amplitude.
 * @param {Float64Array} values
 */
function amplitudesOf(values) {
  const count = values.length;
  const weights = values.map((_, i) => 0.5 - 0.5 * Math.cos((2 * Math.PI * i) / count));
  const offsets = values.map((value) => value - values[0]);
  const mean = offsets.reduce((sum, value, i) => sum + value * weights[i], 0) / (count / 2);
  const real = offsets.map((value, i) => (value - mean) * weights[i]);
  const imaginary = new Float64Array(count);
  transform(real, imaginary);
  return Array.from(
    { length: count / 2 },
    (_, k) => (4 * Math.hypot(real[k], imaginary[k])) / count,
  );
}

/**
 * The highest bin and its higher neighbour give the sine that lies between them.
 * @param {number[]} amplitudes
 */
function peakOf(amplitudes) {
  const top = amplitudes.indexOf(Math.max(...amplitudes.slice(1)), 1);
  if (!(amplitudes[top] > 0)) return null;
  const side = (amplitudes[top + 1] ?? 0) > amplitudes[top - 1] ? 1 : -1;
  const ratio = amplitudes[top + side] / amplitudes[top];
  const shift = Math.max((2 * ratio - 1) / (ratio + 1), 1e-9);
  const gain = Math.sin(Math.PI * shift) / (Math.PI * shift * (1 - shift * shift));
  return { bin: top + side * shift, amplitude: amplitudes[top] / gain };
}

export class Spectrum {
  /** @type {{seq: number, timeS: number, value: number}[]} */
  #samples = [];
  #latestSeq = 0;

  /**
   * @param {number} seq
   * @param {number} timeS
   * @param {unknown} value
   */
  add(seq, timeS, value) {
    this.#latestSeq = seq;
    if (typeof value !== "number") return;
    if (seq - (this.#samples.at(-1)?.seq ?? seq) > MOST_FRAMES) this.#samples = [];
    this.#samples.push({ seq, timeS, value });
    if (this.#samples.length >= 2 * MOST_FRAMES) this.#samples.splice(0, MOST_FRAMES);
  }

  /** Null without enough recent values. Frames without one are interpolated, and counted. */
  compute() {
    const samples = this.#samples;
    const last = samples.at(-1);
    if (!last || samples.length < LEAST_FRAMES || this.#latestSeq - last.seq > LEAST_FRAMES)
      return null;
    const frames = Math.min(2 ** Math.floor(Math.log2(last.seq - samples[0].seq + 1)), MOST_FRAMES);
    const values = new Float64Array(frames);
    let [at, missing] = [samples.length - 1, 0];
    for (let i = frames - 1, seq = last.seq; i >= 0; i--, seq--) {
      while (samples[at].seq > seq) at--;
      const [from, to] = [samples[at], samples[at + 1]];
      values[i] = from.value;
      if (from.seq === seq) continue;
      values[i] += ((to.value - from.value) * (seq - from.seq)) / (to.seq - from.seq);
      missing++;
    }
    const binHz = (last.seq - samples[at].seq) / (last.timeS - samples[at].timeS) / frames;
    if (!(binHz > 0 && Number.isFinite(binHz))) return null;
    const amplitudes = amplitudesOf(values);
    return { amplitudes, binHz, frames, missing, peak: peakOf(amplitudes) };
  }
}

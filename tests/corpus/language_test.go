package corpus

import (
	"slices"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/tests/corpus/vec"
)

func TestLanguage(t *testing.T) {
	runCases(t,
		newExactCase[assignments](),
		newExactCase[evaluationOrder](),
		newExactCase[aggregates](),
		newExactCase[loops](),
		newExactCase[switches](),
		newExactCase[pointers](),
		newExactCase[methods](),
		newExactCase[names](),
	)
}

type assignments struct{}

func divmod(a, b int) (q, r int) {
	q = a / b
	if r = a - q*b; r < 0 {
		return r, q
	}
	return
}

func subtract(a, b int) int { return a - b }

func (assignments) eval(in input, o *output) {
	a, b := int(in.A), int(in.B)
	a, b = b, a+b
	list, i := [4]int{1, 2, 3, 4}, a&3
	i, list[i] = b&3, a
	list[0], list[i] = list[i], list[0]
	list[1], list[1] = 10, 20
	copied := a
	a++
	{
		a := a * 2
		b, c := a+1, b
		o.appendInt(a + b + c)
	}
	if a := a & 7; a > 3 {
		o.appendInt(a)
	} else if b := a * 5; b > 5 {
		o.appendInt(b)
	}
	b, fresh := divmod(b, 7)
	var q, r = divmod(a, 3)
	var unset [2]int
	_, unset[1] = divmod(q, 5)
	for _, v := range [...]int{a, b, i, copied, fresh, r, unset[0], unset[1], list[0], list[1], list[2], list[3],
		subtract(divmod(a, 9))} {
		o.appendInt(v)
	}
}

type evaluationOrder struct{}

func advanceState(n *int) int {
	*n = *n*3 + 1
	return *n
}

func advanceAndTestOdd(n *int) bool { return advanceState(n)&1 == 1 }

func identity(n int) int { return n }

type generator struct{ state, sum int }

func (g *generator) next() int { return advanceState(&g.state) }

func (evaluationOrder) eval(in input, o *output) {
	n := int(in.A)
	o.appendInt(advanceState(&n) - 2*advanceState(&n))
	o.appendInt(subtract(advanceState(&n), advanceState(&n)))
	o.appendInt(identity(n) + advanceState(&n) + identity(n))
	o.appendBool(in.B > 0 && advanceAndTestOdd(&n))
	o.appendBool(in.B&1 == 0 || advanceAndTestOdd(&n) && advanceAndTestOdd(&n) || n > 0)
	o.appendBool(n > 0 && advanceAndTestOdd(&n) && n > 5)
	o.appendBool(in.B != 0 && in.A/in.B > 1)
	var list [4]int
	list[advanceState(&n)&3] += advanceState(&n)
	list[advanceState(&n)&3]++
	n = advanceState(&n)
	g := generator{state: n}
	g.sum += g.next()
	pair := [2]int{g.next(), g.next()}
	o.appendInt(list[0] + 3*list[1] + 5*list[2] + 7*list[3] + g.sum + pair[0] - pair[1])
}

type aggregates struct{}

type particle struct {
	alive    bool
	position [2]float32
	_        int16
	tag      struct{}
	id       int64
	none     [0]int
}

func overwriteFirst(list [3]int) [3]int {
	list[0] = -1
	return list
}

func (aggregates) eval(in input, o *output) {
	list := [3]int{int(in.A), 2: int(in.B)}
	other, modified := list, overwriteFirst(list)
	other[1]++
	list = [3]int{list[2], list[1], list[0]}
	o.appendInt(list[0] + 2*other[1] + 3*modified[0] + 5*overwriteFirst(other)[in.A&1+1])
	o.appendBool(list == other || modified != overwriteFirst(list))

	table := [...][2]uint8{{1, 2}, 3: {1: uint8(in.A)}, {5, 6}}
	row := table[uint(in.B)%5]
	table[3][0] = 9
	o.appendInt(int(row[0]) + int(row[1]) + len(table) + cap(row))

	p := particle{alive: in.A > 0, position: [2]float32{float32(in.X), float32(in.Y)}, id: in.B}
	duplicate, all := p, [2]particle{1: p}
	all[in.A&1].position[in.B&1] = 1
	type convertible particle
	o.appendBool(p == duplicate)
	o.appendBool(all[1] == p && p.tag == struct{}{})
	o.appendFloat(float64(convertible(all[0]).position[0]))
	for range p.none {
		o.appendInt(99)
	}
}

type loops struct{}

func findFirstFactor(n int) int {
	for d := 2; d*d <= n; d++ {
		for range 1 {
			if n%d == 0 {
				return d
			}
		}
	}
	return n
}

func (loops) eval(in input, o *output) {
	n, sum := int(in.A&15), 0
outer:
	for i := range n {
		var fresh int
		for j := i; ; j++ {
			fresh++
			switch {
			case j > 10:
				continue outer
			case i*j == 40:
				break outer
			case j&1 == 0:
				continue
			case j == 7:
				break
			default:
				sum += fresh
			}
			sum += j
		}
	}
	for i := range n {
		n--
		i *= 2
		sum += i
	}
	list := [4]int{1, 2, 3, 4}
	for i, v := range list {
		list[(i+1)%4] += v
	}
	for i, v := range &list {
		list[(i+1)%4] += v
	}
	var last uint8
	for last = range uint8(in.B) {
	}
	var k, v int
	for k, v = range list {
		if v > int(in.B&15) {
			break
		}
	}
	for i := -2; i <= 2; i++ {
		if i == int(in.B%3) {
			continue
		}
		sum = sum*3 + i
	}
	for b := uint8(250); b != 3; b++ {
		sum += int(b)
	}
	for i, j := 0, 9; i < j; i, j = i+1, j-2 {
		sum ^= i * j
	}
	for range in.B % 4 {
		sum++
	}
	var long [100]int
	for i := len(long) - 2; i >= 0; i -= 1 {
		long[i] = long[i+1] + i
	}
	for n < 50 {
		n += 7
	}
	o.appendInt(sum + 3*n + 5*list[0] + 7*int(last) + 11*k + 13*v + long[in.A&63])
	o.appendInt(findFirstFactor(int(in.B & 1023)))
}

type switches struct{}

func (switches) eval(in input, o *output) {
	n, calls := 0, 0
	switch r := in.A & 7; r {
	case 0, 1:
		n++
		fallthrough
	default:
		n += 10
		fallthrough
	case 2:
		if n > 10 {
			break
		}
		n += 100
	case 3, int64(advanceState(&calls)) + 3:
		n = -1
	case 5:
	}
choice:
	switch in.X > 0 {
	case in.Y > 0:
		for range 3 {
			if n++; n&3 == 0 {
				break choice
			}
		}
		n *= 2
	case false:
		n -= 5
	}
	switch pair := [2]bool{in.A < 0, in.B < 0}; pair {
	case [2]bool{true, true}:
		n += 1000
	}
	o.appendInt(n)
	o.appendInt(calls)
}

type pointers struct{}

func selectLarger(a, b *int) *int {
	if *a > *b {
		return a
	}
	return b
}

func newGenerator(seed int) *generator { return &generator{state: seed} }

func loadOrZero(p *int) int {
	if p == nil {
		return 0
	}
	return *p
}

func doubleViaPointer(n int) (result int) {
	p := &result
	*p = 2 * n
	return
}

func (pointers) eval(in input, o *output) {
	a, b, list := int(in.A), int(in.B), [3]int{1, 2, 3}
	before := a
	*selectLarger(&a, &b) = 7
	var best *int
	for i := range int(in.A & 3) {
		if candidate := &list[i]; best == nil || *candidate > *best {
			best = candidate
		}
	}
	p, count := &a, new(int)
	p, *p = &b, 11
	*count += *p
	g, whole := newGenerator(b), &list
	g.next()
	whole[1] = g.next()
	(*whole)[2]++
	i := 0
	element := &list[i]
	i++
	*element += i
	o.appendInt(a + 3*b + 5*before + 7*loadOrZero(best) + loadOrZero(nil) + 11**count + list[0] + list[1] + list[2] +
		doubleViaPointer(a))
	o.appendBool(p == &b && p != &a)
}

type methods struct{}

type shape interface{ area() float64 }

type square float64

func (s square) area() float64 { return float64(s * s) }

type ring struct {
	square
	generator
	hole square
}

func (r ring) area() float64 { return r.square.area() - r.hole.area() }

type scaled[S shape] struct{ inner S }

func (s scaled[S]) area() float64 { return 2 * s.inner.area() }

type table[T any] [2]T

func (t *table[T]) swap() { t[0], t[1] = t[1], t[0] }

func advance[G any, P interface {
	*G
	next() int
}](g G) int {
	return P(&g).next()
}

func convertAll[To, From skein.Real](from table[From]) (to table[To]) {
	type boxed struct{ value To }
	for i, v := range from {
		to[i] = getFirst(table[boxed]{{To(v)}}).value
	}
	return to
}

func getFirst[T any](t table[T]) T { return t[0] }

type alias = vec.V[float32]

func (methods) eval(in input, o *output) {
	r := ring{square: square(in.X), hole: 1, generator: generator{state: int(in.A)}}
	o.appendFloat(scaled[scaled[ring]]{scaled[ring]{r}}.area())
	o.appendInt(r.next() + advance(r.generator))
	t := table[int16]{int16(in.A), int16(in.B)}
	t.swap()
	o.appendFloat(float64(convertAll[float32](t)[0]))
	v, w := alias{X: float32(in.X), Y: 2}, vec.V[int]{X: int(in.A), Y: int(in.B)}
	v.Scale(0.5)
	w.Scale(3)
	o.appendFloat(float64(v.Dot(v)))
	o.appendInt(w.Dot(w))
}

type names struct{}

func double(float int) int { return 2 * float }

func (names) eval(in input, o *output) {
	type class struct{ template, größe, 数 int }
	this, x, y, z, a, u := class{1, 2, int(in.A)}, 3, 4, 5, 6, 7
	char, threadIdx, NULL, π, v1, end1 := 8, 9, 10, 11, 12, 13
	min, true := 14, false
	o.appendInt(double(this.template+this.größe+this.数) + x + y + z + a + u + char + threadIdx + NULL + π + v1 + end1 +
		min)
	o.appendBool(true)
}

type layout struct {
	flag  bool
	field struct {
		weight int16
		pair   [2]skein.Buffer1[particle]
	}
	rotation complex64
	Out      skein.Buffer1[particle]
	end      struct{}
}

func (k *layout) selectBuffer(i int) skein.Buffer1[particle] {
	if k.flag {
		i++
	}
	return k.field.pair[i/7%2]
}

func (k layout) Run(i int) {
	p := vec.Wrapped(k.selectBuffer(i), i-3)
	p.id += int64(k.field.weight) + int64(k.Out.Range().Len())
	p.position[1] *= imag(k.rotation)
	k.Out.Set(i, p)
}

type embeddingKernel struct{ layout }

func TestNestedBuffersAndPaddedLayouts(t *testing.T) {
	const n = 100
	var data [2][]particle
	for i := range 2 * n {
		data[i%2] = append(data[i%2], particle{alive: i%3 == 0, position: [2]float32{1, float32(i)}, id: int64(i)})
	}
	var expected []particle
	for i := range n {
		p := data[(i+1)/7%2][(i-3+n)%n]
		p.id, p.position[1] = p.id+n-5, p.position[1]*2
		expected = append(expected, p)
	}
	testenv.EveryBackend(t, func(t *testing.T, b testenv.Backend) {
		err := skein.Run(func(q *skein.Queue) error {
			k := layout{flag: true, rotation: 2i, Out: skein.NewBuffer1[particle](q, n)}
			k.field.weight = -5
			k.field.pair = [2]skein.Buffer1[particle]{skein.Buffer1From(q, data[0]), skein.Buffer1From(q, data[1])}
			q.For1(k.Out.Range(), embeddingKernel{k})
			actual, err := k.Out.Fence().Wait()
			if !slices.Equal(actual, expected) {
				t.Errorf("output is %v, expected %v", actual, expected)
			}
			return err
		}, skein.WithDevices(b.Devices(3)))
		if err != nil {
			t.Fatal(err)
		}
	})
}

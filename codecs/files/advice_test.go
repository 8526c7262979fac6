package files_test

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/codecs/files"
)

// flagged returns the options that a command line gives.
func flagged(t *testing.T, line string) files.Options {
	var o files.Options
	var pairs []string
	for flag := range slices.Chunk(strings.Fields(line), 2) {
		require.Len(t, flag, 2, line)
		switch flag[0] {
		case "--verb":
			o.Verb = codecs.Verb(flag[1])
		case "--actor":
			o.Actor = flag[1]
		case "--map":
			pairs = append(pairs, strings.ReplaceAll(flag[1], `"`, ""))
		case "--backslashes":
			o.Backslashes = files.Backslashes(flag[1])
		case "--date-order":
			o.DateOrder = files.DateOrder(flag[1])
		default:
			require.Fail(t, "not a flag", line)
		}
	}
	o.Columns = options(t, pairs...).Columns
	return o
}

// refusal returns the one message with which a whole file is refused.
func refusal(t *testing.T, text, flags string) string {
	t.Helper()
	events, problems := readWith(text, flagged(t, flags))
	require.Empty(t, events, "%q", text)
	require.Len(t, problems, 1, "%q", text)
	return problems[0]
}

var leaveOut = regexp.MustCompile(`leave (--[a-z]+) out$`)

// follow changes a command line as the one line of a message that holds the given words says.
func follow(t *testing.T, flags, message, words string) string {
	t.Helper()
	lines := slices.DeleteFunc(strings.Split(message, "\n"), func(line string) bool { return !strings.Contains(line, words) })
	require.Len(t, lines, 1, "%q in %s", words, message)
	if flag := leaveOut.FindStringSubmatch(lines[0]); flag != nil {
		return regexp.MustCompile(flag[1]+` \S+`).ReplaceAllString(flags, "")
	}
	_, more, found := strings.Cut(lines[0], ", add ")
	require.True(t, found, message)
	return flags + " " + more
}

// spelt reads a file that must have no fault, and spells its events.
func spelt(t *testing.T, text, flags string) string {
	t.Helper()
	events, problems := readWith(text, flagged(t, flags))
	require.Empty(t, problems, "%q with %s", text, flags)
	var all []string
	for _, e := range events {
		words := fmt.Sprint(e.ActorID, " ", e.Verb, " ", e.ObjectID, " ", e.Content)
		if e.PublishAt != codecs.Undated && e.Given&codecs.HasPublishAt != 0 {
			words += e.PublishAt.Time().Format("2006-01-02")
		}
		all = append(all, strings.TrimSpace(words))
	}
	return strings.Join(all, "; ")
}

// idStyles are two edges, actor first, in each way in which ids are commonly made. No id comes twice, since that helps.
var idStyles = [][4]string{
	{"7", "900", "8", "901"},
	{"otter", "heron", "vole", "trout"},
	{"Otter", "Zoë", "Old_Vole", "trout99"},
	{"u7", "u900", "u8", "u901"},
	{"user_7", "post_900", "user_8", "post_901"},
	{"otter@a.example", "heron@b.example", "vole@a.example", "trout@a.example"},
	{"https://a.example/users/otter", "https://a.example/users/id", "https://a.example/u/vole", "https://b.example/@trout"},
	{"0b9d5c3e-1f6a-4c57-9a41-2d7e8f6b1c90", "f47ac10b-58cc-4372-a567-0e02b2c3d479", "c56a4180-65aa-42ec-a945-5fd21dec0538", "e9b2f3a1-7c4d-4e8b-b6a5-3f1d2c9e7a80"},
}

// headers name the actor's column and then the object's.
var headers = map[codecs.Verb][]string{
	codecs.Follow: {
		"follower_id,followee_id", "follower_id,followed_id", "followerId,followingId", "follower_id,user_id", "user_id,following_id",
		"account_id,target_account_id", "from_user_id,to_user_id", "source_id,target_id", "Source,Target", "src,dst", "FromNodeId,ToNodeId",
		"user_id,friend_id", "fan_id,user_id", "follower_id,person_id", "follower_id,leader_id", "user_id,author_id", "subscriber_id,channel_id",
		"subscriber,author", "followed_by,user", "followedById,followingId", "user_id,follow_id", "follower_id,followable_id", "follower,publisher",
		"requester_id,addressee_id", "initiator_user_id,friend_user_id", "user1,user2", "user_a,user_b", "user_id1,user_id2", "uid,fid_uid",
		"node_1,node_2", "id1,id2", "numeric_id_1,numeric_id_2", ":START_ID,:END_ID", "_from,_to", "~from,~to", "a.id,b.id", "outV,inV", "ego,alter",
		"V1,V2", "_c0,_c1", "Column1,Column2", "screen_name,friend_screen_name", "actor_did,subject_did", "USERID,FOLLOWSID",
		"Follower Name,Followed Name", "seguidor,seguido", "id_abonné,id_auteur", "who,whom", "from_profile_id,to_profile_id",
	},
	codecs.Like: {
		"user_id,post_id", "person_id,post_id", "account_id,status_id", "userId,movieId", "user_id,tweet_id", "profile_id,article_id",
		"liked_by,post", "voter_id,votable_id", "user_id,likeable_id", "userId,noteId", "username,photo", "member,story", "customer_id,sku",
	},
	codecs.Block: {
		"blocker_id,blocked_id", "blockerId,blockeeId", "user_id,blocked_user_id", "person_id,target_id", "blocked_by,user", "user_id,ignored_user_id",
	},
	codecs.Mute: {"muter_id,muted_id", "muterId,muteeId", "user_id,muted_user_id", "muted_by,account"},
}

func TestEveryHeaderIsReadRightlyOrRefusedWithAdviceThatWorks(t *testing.T) {
	for verb, list := range headers {
		for n, header := range list {
			actor, object, _ := strings.Cut(header, ",")
			for style, ids := range idStyles {
				// Every separator meets every style of id, though not with every header.
				separator := string(",\t;| "[(n+style)%5])
				if strings.Contains(header, " ") {
					separator = ","
				}
				rows := [][]string{{actor, object}, ids[:2], ids[2:]}
				for _, swapped := range []bool{false, true} {
					var text string
					for _, row := range rows {
						if swapped {
							row = []string{row[1], row[0]}
						}
						text += strings.Join(row, separator) + "\n"
					}
					flags := "--verb " + string(verb)
					if _, problems := read(text, verb); len(problems) > 0 {
						flags = follow(t, flags, refusal(t, text, flags), fmt.Sprintf("if %q %ss %q,", actor, verb, object))
					}
					require.Equal(t, fmt.Sprintf("%s %s %s; %s %[2]s %[5]s", ids[0], verb, ids[1], ids[2], ids[3]), spelt(t, text, flags), "%q", text)
				}
			}
		}
	}
}

func TestAHeaderInUnknownWordsIsToldByItsSpelling(t *testing.T) {
	for _, text := range []string{
		"kuka,ketä\n1,2\n", "kuka,mitä\notter,900\n", "kuka,ketä\nu1,u2\n", "kuka,ketä\na@b.example,c@d.example\n", "Kuka,Ketä\notter,heron\n",
		"u,v\n1,2\n", "0,1\notter,heron\n", "kuka,ketä\n@otter,@heron\n", "Made today,by hand\nkuka,ketä\n1,2\n", "kuka,ketä\n1,2\nkuka,ketä\n3,4\n",
		"kuka,ketä,huom\n1,2,\n3,4,\n", "fan_id,idol_id\n",
	} {
		require.Contains(t, refusal(t, text, "--verb follow"), "looks like a header")
	}
}

func TestListsWithoutAHeaderAreEdges(t *testing.T) {
	lists := []string{
		"0 1\n0 2\n", "a,b\n", "david,sid\nenid,astrid\n", "user1,user2\n", "user1,user2\nuser3,user4\n", "user_a,user_b\nuser_c,user_d\n",
		"user,otter\nuser,heron\n", "test_user,otter\nvole,heron\n", "otter,heron\nvole42,trout\n", "%C3%A9mile,otter\n", "otter,1\n2,3\n",
		"Mary Ann,Jo Beth\nOld Tom,Ada\n", "2001:db8::1 2001:db8::2\n", "otter,f\n", "nan,1\notter,2\n", "did:plc:user,did:plc:post\n", "user:1\tpost:2\n",
	}
	for _, ids := range idStyles {
		lists = append(lists, fmt.Sprintf("%s\t%s\n", ids[0], ids[1]), fmt.Sprintf("%s,%s\n%s,%s\n", ids[0], ids[1], ids[2], ids[3]))
	}
	for _, text := range lists {
		events, problems := read(text, codecs.Follow)
		require.Empty(t, problems, "%q", text)
		require.Len(t, events, strings.Count(text, "\n"), "%q", text)
		require.True(t, strings.HasPrefix(text, events[0].ActorID), "%q", text)
	}
}

func TestAdviceWorksAsWritten(t *testing.T) {
	const dump = "actor\tverb\tobject\ttext\nada\tpost\tp\tone\\ntwo D:\\\\x\n"
	for _, c := range []struct{ text, flags, line, want string }{
		// Mastodon's exports. The placeholder of --actor is taken as it stands.
		{"Account address,Show boosts,Notify on new posts,Languages\nb@h.example,true,false,\"en, de\"\nc@h.example,true,false,\n", "--verb follow", "--actor", "ID follow b@h.example; ID follow c@h.example"},
		{"Account address,Show boosts\nb@h.example,false\n", "--verb follow", "--actor", "ID follow b@h.example"},
		{"Account address,Hide notifications\nb@h.example,true\n", "--verb mute", "--actor", "ID mute b@h.example"},
		{"b@h.example\nc@h.example\n", "--verb block", "--actor", "ID block b@h.example; ID block c@h.example"},
		{"b@h.example,true\nc@h.example,false\n", "--verb mute", "--actor", "ID mute b@h.example; ID mute c@h.example"},
		{"username\notter\n", "--verb block --actor me", `each "username"`, "me block otter"},
		{"My blocks\nuser_id\n7\n", "--verb block", `each "user_id"`, "ID block 7"},
		{"user,muted\notter,true\n", "--verb mute", "--actor", "ID mute otter"},
		{"follower,followee\na,b\n", "--verb follow --actor me", "--actor", "a follow b"},
		{"a,b\n", "--verb follow --actor me", "their own actors", "a follow b"},
		// More than two columns.
		{"% directed\n% 2 3 3\n5 6 1 1700000000\n6 7 2 1700090000\n", "--verb follow", "--map", "5 follow 6 2023-11-14; 6 follow 7 2023-11-15"},
		{"5::0061::8::1700000000\n", "--verb like", "--map", "5 like 0061 2023-11-14"},
		{"1400000000,1500000000,0.5\n", "--verb follow", "--map", "1400000000 follow 1500000000"},
		{"5,6,2026-01-31 12:00:00\n", "--verb follow", "--map", "5 follow 6 2026-01-31"},
		{"userId,bookId,stars,timestamp\n5,61,4.5,1700000000\n", "--verb like", "--map", "5 like 61 2023-11-14"},
		{"id,created_at,updated_at,account_id,target_account_id,show_reblogs,uri\n1,2026-01-31,2026-02-01,5,6,t,\n", "--verb follow", "--map", "5 follow 6 2026-01-31"},
		{"id,user_id,fan_id,inserted_at\n1,6,5,2026-01-31\n", "--verb follow", `"fan_id" follows`, "5 follow 6 2026-01-31"},
		{",follower,followee\n0,5,6\n1,6,7\n", "--verb follow", "--map", "5 follow 6; 6 follow 7"},
		{",0,1\n0,5,6\n1,6,7\n", "--verb follow", `"0" follows`, "5 follow 6; 6 follow 7"},
		{"Source Target Weight\n5 6 1\n", "--verb follow", "--map", "5 follow 6"},
		{"\"Who, (id)\",=whom=,%\n5,6,1\n", "--verb follow", `"Who, (id)" follows`, "5 follow 6"},
		// Flags that were wrong, or not enough.
		{"user_id,friend_id\n6,5\n", "--verb follow --map friend_id=actorId", "--map", "5 follow 6"},
		{"5 6 1\n", "--verb follow --map column1=actorId --map column2=objectId", "add", "5 follow 6"},
		{"5,6\n", "--verb follow --map who=actorId", "--map", "5 follow 6"},
		{post, "--verb post", "--verb", "a post"},
		{post, "--actor me", "--actor", "a post"},
		{`{"type":"Like","actor":"a","object":"p"}`, "--map who=actorId", "ActivityStreams", "a like p"},
		{"actor,verb\na,post\n", "--backslashes escapes", "--backslashes", "a post"},
		// Ids that look like a header.
		{"fan,leader\notter,heron\n", "--verb follow", "no header", "fan follow leader; otter follow heron"},
		{"otter,heron\n1,2\n", "--verb follow", "no header", "otter follow heron; 1 follow 2"},
		// Backslashes.
		{dump, "", "is a dump", "ada post p one\ntwo D:\\x"},
		{dump, "", "are text", `ada post p one\ntwo D:\\x`},
		{"actor\tverb\ttext\nada\tpost\tone\r\\\n# two\\\tthree\n", "--backslashes escapes", "", "ada post  one\r\n# two\tthree"},
		{strings.ReplaceAll(dump, "\n", "\r"), "", "is a dump", "ada post p one\ntwo D:\\x"},
		{"actor\tverb\ttext\nada\tpost\tone\\\ntwo\n", "", "is a dump", "ada post  one\ntwo"},
		{"actor\tverb\ttext\nada\tpost\t\"Never\nbo\tpost\t12\"\n", "", "is a dump", `ada post  "Never; bo post  12"`},
		{"HQ\\\\ada\tbo\n", "--verb follow", "is a dump", `HQ\ada follow bo`},
	} {
		flags := c.flags
		if c.line != "" {
			flags = follow(t, flags, refusal(t, c.text, flags), c.line)
		}
		require.Equal(t, c.want, spelt(t, c.text, flags), "%q with %s", c.text, flags)
	}
}

// These messages cannot know the column or the value, so the test fills them in.
func TestAdviceWithPlaceholdersWorks(t *testing.T) {
	for _, c := range []struct{ text, flags, advice, more, want string }{
		{"who,what\na,post\n", "", "--map COLUMN=FIELD", "--map who=actorId --map what=verb", "a post"},
		{"a,post\n", "", "--map COLUMN=FIELD", "--map column1=actorId --map column2=verb", "a post"},
		{"a,b\n", "", "needs --verb", "--verb block", "a block b"},
		{"actor,text\na,hi\n", "", "needs --verb", "--verb post", "a post  hi"},
		{"verb,text\npost,hi\n", "", "needs --actor", "--actor me", "me post  hi"},
		{"who,what\na,p\n", "--verb share", "--map COLUMN=FIELD", "--map who=actorId --map what=objectId", "a share p"},
		{"a,hi\n", "--map column1=actorId --map column2=content", "--verb give one", "--verb post", "a post  hi"},
		{"a,hi\n", "--verb post --map column1=actorId", "--map COLUMN=FIELD", "--map column2=content", "a post  hi"},
		{"actor,verb,lang\na,post,en\n", "", "--map COLUMN=-", "--map lang=-", "a post"},
		{"actor,verb,lang\na,post,en\n", "", "--map COLUMN=meta.NAME", "--map lang=meta.lang", "a post"},
		{"actor,,verb\na,hi,post\n", "", "--map COLUMN=FIELD", "--map column2=content", "a post  hi"},
		{"actor,verb,text,body\na,post,hi,ho\n", "", "--map COLUMN=-", "--map text=-", "a post  ho"},
		{`{"actorId":"a","verb":"post","note":"hi"}`, "", "--map COLUMN=FIELD", "--map note=content", "a post  hi"},
		{"actor,verb,date\na,post,03/04/2025\n", "", "--date-order dmy", "--date-order dmy", "a post  2025-04-03"},
		{`{"actorId":"a","verb":"post","publishAt":"03/04/2025"}`, "", "or mdy", "--date-order mdy", "a post  2025-03-04"},
	} {
		require.Contains(t, refusal(t, c.text, c.flags), c.advice)
		require.Equal(t, c.want, spelt(t, c.text, c.flags+" "+c.more))
	}
}

func TestAHeaderThatIsNotOnTopIsNoEdge(t *testing.T) {
	rows := strings.Repeat("1,2\n", 60)
	require.Contains(t, refusal(t, "1,2\nfollowee,follower\n3,4\n", "--verb follow"), "move the header to the top")
	require.Contains(t, refusal(t, "1,2,2026-01-31\nfollower,followee,date\n", "--verb follow"), "move the header to the top")
	require.Equal(t, "2 follow 1", spelt(t, "# Made today\n# followee\tfollower\n1\t2\n", "--verb follow"))

	events, problems := read(rows+"follower,followee\n3,4\n", codecs.Follow)
	require.Empty(t, problems)
	require.Len(t, events, 61)
	for _, header := range []string{"followee,follower", "user,fan"} {
		events, problems = read(rows+header+"\n3,4\n", codecs.Follow)
		require.Len(t, events, 60)
		require.Len(t, problems, 1)
		require.Contains(t, problems[0], "split the file there")
	}
	flags := follow(t, "--verb follow", problems[0], "if it is an edge")
	require.Contains(t, spelt(t, rows+"user,fan\n", flags), "user follow fan")
}

func TestABackslashThatCanOnlyBeTextIsKept(t *testing.T) {
	const header = "actor\tverb\ttext\tmeta\n"
	require.Equal(t, `a post  C:\dir\new`, spelt(t, header+"a\tpost\tC:\\dir\\new\t\\N\n", ""))
	require.Equal(t, "a post  hi", spelt(t, header+"a\tpost\thi\t{\"k\":\"1\\n2\"}\n", ""))
	require.Equal(t, `a post  1\n2`, spelt(t, "actor,verb,text\na,post,1\\n2\n", ""))

	require.Contains(t, refusal(t, "\"actor\"\t\"text\"\n\"a\"\t\"hi\"\n", "--verb post --backslashes escapes"), "not read together")

	// Beyond the head of the file, a doubtful row is a bad row.
	events, problems := read(header+strings.Repeat("a\tpost\t"+strings.Repeat("x", 100_000)+"\n", 11)+"a\tpost\t1\\n2\n", "")
	require.Len(t, events, 11)
	require.Len(t, problems, 1)
	require.Contains(t, problems[0], "--backslashes escapes")
}

// FuzzAdvice checks that, whatever the names of a table's columns, each line of advice gives flags that read its rows.
func FuzzAdvice(f *testing.F) {
	f.Add("fan", "leader", "")
	f.Add("id", "user_id", "x y")
	f.Add("Who, (id)", "=", "%")
	f.Fuzz(func(t *testing.T, first, second, third string) {
		if strings.ContainsAny(first+second+third, "\r\n\t;|") {
			return // The file would have other lines or another separator.
		}
		var text strings.Builder
		require.NoError(t, csv.NewWriter(&text).WriteAll([][]string{{first, second, third}, {"5", "6", "7"}, {"6", "7", "8"}}))
		_, problems := read(text.String(), codecs.Follow)
		for _, line := range strings.Split(strings.Join(problems, "\n"), "\n") {
			start := strings.LastIndex(line, ", add --")
			if start < 0 || !strings.HasPrefix(line, "if ") {
				continue
			}
			events, again := readWith(text.String(), flagged(t, "--verb follow"+line[start+len(", add"):]))
			requireAcceptable(t, events)
			require.NotContains(t, strings.Join(again, "\n"), ", add --", "after: %s", line)
		}
	})
}

# The keyword that comes first in an activity's text decides, and the longer of two that tie.
# A keyword matches whole words in any case, and a closing * stands for any ending.
# Chinese has no spaces, so its keywords match anywhere, and each common synonym is listed.
# A verb that needs its object to settle the category (watching, 讨论, 回到) is no keyword:
# uncoded is better than wrong.
format_version: 1
name: activities
categories:
  sleep:
    meaning: Sleeping, napping or lying in bed to sleep.
    keywords: [sleep*, asleep, nap, naps, napping, going to bed, goes to bed,
      睡觉, 睡眠, 入睡, 午睡, 熟睡, 小睡, 就寝, 午休, 睡着, 睡午觉, 睡懒觉, 安睡, 沉睡, 补觉,
      打盹, 小憩, 入眠, 上床]
  personal_care:
    meaning: Washing, dressing, eating, drinking and looking after one's own health.
    keywords: [wake, wakes, waking, morning routine, evening routine, bedtime routine,
      ready for bed, shower*, bath, bathing, brushing teeth, brushing her teeth,
      brushing his teeth, brushing their teeth, dressed, dressing, eat, eats, eating, breakfast,
      lunch, dinner, snack*, drinking,
      起床, 洗漱, 洗澡, 洗脸, 刷牙, 穿衣, 吃, 早餐, 午餐, 晚餐, 早饭, 午饭, 晚饭, 用餐, 醒来,
      睡醒, 晨间, 早间例行, 睡前, 准备睡觉, 准备就寝, 淋浴, 沐浴, 泡澡, 洗手, 洗头, 梳洗, 梳头,
      护肤, 化妆, 剃须, 刮胡子, 更衣, 换衣, 上厕所, 喝, 饮用, 品尝, 进餐, 就餐, 中饭, 夜宵, 宵夜,
      零食, 点心, 下午茶, 服药, 看病]
  work_and_study:
    meaning: Paid work, running a business, classes, study and research.
    keywords: [work, works, working, job, a meeting, meetings, customer*, client*, study, studies,
      studying, research*, class, classes, lecture*, homework, exam, exams, teaching,
      工作, 上班, 会议, 开会, 顾客, 客户, 营业, 学习, 研究, 论文, 上课, 课程, 作业, 复习, 备课,
      办公, 加班, 值班, 任务, 项目, 业务, 生意, 经营, 开店, 职业, 会谈, 例会, 客人, 同事, 报告,
      邮件, 科研, 调研, 实验, 文献, 课题, 资料, 笔记, 课堂, 课本, 听课, 讲课, 授课, 教学, 教课,
      讲座, 研讨, 自习, 预习, 功课, 习题, 考试, 备考, 测验, 批改]
  household:
    meaning: Cooking, cleaning, shopping, errands and caring for others at home.
    keywords: [cook*, making breakfast, making lunch, making dinner, preparing breakfast,
      preparing lunch, preparing dinner, cleaning up, cleaning the house, cleaning the kitchen,
      housework, tidying up, laundry, dishes, shopping, groceries, errand*, chore*, childcare,
      gardening,
      做饭, 烹饪, 准备早餐, 准备午餐, 准备晚餐, 打扫, 洗衣, 洗碗, 购物, 买菜, 家务, 照顾孩子,
      做菜, 烧菜, 炒菜, 煮, 下厨, 烘焙, 洗菜, 切菜, 食材, 做早餐, 做午餐, 做晚餐, 做早饭, 做午饭,
      做晚饭, 准备早饭, 准备午饭, 准备晚饭, 清扫, 扫地, 拖地, 收拾屋子, 收拾房间, 收拾碗筷,
      整理房间, 整理床铺, 晾衣, 叠衣, 刷碗, 倒垃圾, 买东西, 超市, 跑腿, 杂务, 照看孩子, 带孩子,
      育儿, 园艺, 浇花, 浇水]
  leisure:
    meaning: Company, conversation, media, hobbies, sport and rest.
    keywords: [relax*, resting, television, movie*, tv, a novel, novels, magazine*, newspaper*,
      game*, gaming, listening to music, party, chat*, friend*, socializ*, socialis*, exercis*,
      working out, gym, jogging, yoga, a walk,
      休息, 放松, 电视, 电影, 游戏, 听音乐, 聚会, 派对, 聊天, 朋友, 做运动, 锻炼, 跑步, 散步,
      瑜伽, 休闲, 歇息, 娱乐, 看剧, 追剧, 读报, 看报, 小说, 杂志, 玩耍, 下棋, 打牌, 听歌, 唱歌,
      弹琴, 弹奏, 演奏, 跳舞, 聚餐, 晚会, 闲聊, 寒暄, 社交, 好友, 友人, 健身, 慢跑, 晨跑, 拉伸,
      游泳, 打球, 冥想, 漫步, 闲逛]
  travel:
    meaning: Getting from one place to another.
    keywords: [commut*, driving, walking to work, walking to school, walking home, heading to,
      heading home, travel*, bus, cycling to, on the train,
      通勤, 开车, 前往, 步行, 乘车, 坐车, 公交, 地铁, 回家, 路上, 驾车, 驾驶, 走路去, 赶往, 去往,
      返程, 途中, 出行, 旅行, 乘坐, 搭乘, 打车, 骑车, 巴士, 火车, 高铁, 去上班, 去上学]
